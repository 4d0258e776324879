//! Batch Kafka producer for Sluicebox.
