//! Sluicebox's ready-made graphs and the pipeline file that describes them.
