//! Compiling a schema's text, with the files that a registry takes for granted.

use prost_reflect::FileDescriptor;
use protox::file::{File, FileResolver, GoogleFileResolver};
use protox::{Compiler, Error};

const MAIN: &str = "registered-schema.proto";
/// The parser recurses at each brace.
const DEEPEST: usize = 48;

/// A file's name, its package, and as much of it as decoding needs.
const BUILT_IN: &[(&str, &str, &str)] = &[
    (
        "confluent/meta.proto",
        "confluent",
        "import 'google/protobuf/descriptor.proto';
         message Meta { string doc = 1; map<string, string> params = 2; repeated string tags = 3; }
         extend google.protobuf.FileOptions { Meta file_meta = 1088; }
         extend google.protobuf.MessageOptions { Meta message_meta = 1088; }
         extend google.protobuf.FieldOptions { Meta field_meta = 1088; }
         extend google.protobuf.EnumOptions { Meta enum_meta = 1088; }
         extend google.protobuf.EnumValueOptions { Meta enum_value_meta = 1088; }",
    ),
    (
        "confluent/type/decimal.proto",
        "confluent.type",
        "message Decimal { bytes value = 1; uint32 precision = 2; int32 scale = 3; }",
    ),
    ("google/type/date.proto", "google.type", "message Date { int32 year = 1; int32 month = 2; int32 day = 3; }"),
    ("google/type/decimal.proto", "google.type", "message Decimal { string value = 1; }"),
    ("google/type/latlng.proto", "google.type", "message LatLng { double latitude = 1; double longitude = 2; }"),
    (
        "google/type/money.proto",
        "google.type",
        "message Money { string currency_code = 1; int64 units = 2; int32 nanos = 3; }",
    ),
    (
        "google/type/timeofday.proto",
        "google.type",
        "message TimeOfDay { int32 hours = 1; int32 minutes = 2; int32 seconds = 3; int32 nanos = 4; }",
    ),
];

struct Files(Vec<(String, String)>);

impl FileResolver for Files {
    fn open_file(&self, name: &str) -> Result<File, Error> {
        let given = self.0.iter().find(|(known, _)| known == name).map(|(_, text)| text.clone());
        let built_in = BUILT_IN.iter().find(|(known, ..)| *known == name);
        let built_in = built_in.map(|(_, package, body)| format!("syntax = 'proto3'; package {package}; {body}"));
        GoogleFileResolver::new().open_file(name).or_else(|missing| File::from_source(name, &given.or(built_in).ok_or(missing)?))
    }
}

pub(super) fn compile(text: &str, imports: &[(String, String)]) -> Result<FileDescriptor, String> {
    let files = [&[(MAIN.to_owned(), text.to_owned())], imports].concat();
    if files.iter().any(|(_, text)| is_too_deep(text)) {
        return Err(format!("it is nested more than {DEEPEST} levels deep"));
    }
    let mut compiler = Compiler::with_file_resolver(Files(files));
    compiler.open_file(MAIN).map_err(|error| error.to_string())?;
    compiler.descriptor_pool().get_file_by_name(MAIN).ok_or_else(|| "it is empty".into())
}

fn is_too_deep(text: &str) -> bool {
    let mut depth = 0usize;
    text.bytes().any(|byte| {
        depth = (depth + usize::from(byte == b'{')).saturating_sub(usize::from(byte == b'}'));
        depth > DEEPEST
    })
}
