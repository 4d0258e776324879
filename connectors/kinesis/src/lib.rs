//! Reads the shards of a Kinesis stream.
