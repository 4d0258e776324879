//! The types that a registry takes for granted, so that no schema refers to their files.

pub(super) const FILES: [&str; 3] = [
    "syntax = 'proto3';
     package google.protobuf;
     message Any { string type_url = 1; bytes value = 2; }
     message Duration { int64 seconds = 1; int32 nanos = 2; }
     message Timestamp { int64 seconds = 1; int32 nanos = 2; }
     message Empty {}
     message FieldMask { repeated string paths = 1; }
     message Struct { map<string, Value> fields = 1; }
     message ListValue { repeated Value values = 1; }
     enum NullValue { NULL_VALUE = 0; }
     message Value {
         oneof kind {
             NullValue null = 1; double number = 2; string text = 3; bool flag = 4;
             Struct object = 5; ListValue list = 6;
         }
     }
     message DoubleValue { double value = 1; }
     message FloatValue { float value = 1; }
     message Int64Value { int64 value = 1; }
     message UInt64Value { uint64 value = 1; }
     message Int32Value { int32 value = 1; }
     message UInt32Value { uint32 value = 1; }
     message BoolValue { bool value = 1; }
     message StringValue { string value = 1; }
     message BytesValue { bytes value = 1; }",
    "syntax = 'proto3';
     package google.type;
     message Date { int32 year = 1; int32 month = 2; int32 day = 3; }
     message TimeOfDay { int32 hours = 1; int32 minutes = 2; int32 seconds = 3; int32 nanos = 4; }
     message Interval { google.protobuf.Timestamp start_time = 1; google.protobuf.Timestamp end_time = 2; }
     message Decimal { string value = 1; }
     message LatLng { double latitude = 1; double longitude = 2; }
     message Money { string currency_code = 1; int64 units = 2; int32 nanos = 3; }",
    "syntax = 'proto3';
     package confluent.type;
     message Decimal { bytes value = 1; uint32 precision = 2; int32 scale = 3; }",
];
