//! A client for the REST API of Confluent's Schema Registry.
