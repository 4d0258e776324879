use super::*;

const ORDER: &str = r#"
    syntax = "proto3";
    import "google/protobuf/duration.proto";
    import "google/protobuf/struct.proto";
    import "google/protobuf/timestamp.proto";
    import "google/protobuf/wrappers.proto";
    import "confluent/meta.proto";
    import "confluent/type/decimal.proto";
    import "shop/item.proto";
    message Order {
        uint64 order_id = 1 [(confluent.field_meta) = { doc: "unique" }];
        repeated sint32 steps = 2;
        map<int32, string> notes = 3;
        oneof payer { string person = 4; shop.Item voucher = 5; }
        State state = 6;
        enum State { NEW = 0; PAID = 1; }
        message Part { optional float weight = 1; bytes code = 2; Part part = 3; }
    }
    message Known {
        google.protobuf.Timestamp at = 1;
        google.protobuf.Duration took = 2;
        google.protobuf.Int64Value count = 3;
        google.protobuf.Struct extra = 4;
        confluent.type.Decimal price = 5;
    }"#;
const ITEM: &str = r#"
    syntax = "proto2";
    package shop;
    message Item {
        optional string name = 1;
        optional int32 count = 2 [default = 0x7];
        optional group Box = 3 { optional bool open = 1; }
    }"#;

fn json(message: &[u8]) -> Result<String, BadDatum> {
    let schema = ProtobufSchema::parse(ORDER, &[ITEM.into()]).unwrap();
    let mut output = Vec::new();
    schema.decode(message, &mut output, 1 << 20).map(|()| String::from_utf8(output).unwrap())
}

fn nested(number: u8, bytes: &[u8]) -> Vec<u8> {
    let length = [bytes.len() as u8 | 0x80, (bytes.len() >> 7) as u8];
    [&[number << 3 | 2], &length[..], bytes].concat()
}

#[test]
fn absent_fields_get_their_defaults_or_null() {
    let order = r#"{"order_id":0,"steps":[],"notes":{},"person":null,"voucher":null,"state":"NEW"}"#;
    assert_eq!(json(&[0]).unwrap(), order);
    assert_eq!(json(&[4, 0, 0]).unwrap(), r#"{"weight":null,"code":"","part":null}"#);
}

#[test]
fn fields_may_repeat_and_come_in_any_order() {
    let message = [
        &[0, 0x30, 1, 0x10, 1][..],
        &nested(4, b"replaced"),
        &nested(5, &nested(1, b"a\"")),
        &nested(3, &[&[8, 5][..], &nested(2, b"old")].concat()),
        &nested(3, &[]),
        &nested(3, &[&[8, 5][..], &nested(2, b"new")].concat()),
        &nested(2, &[4, 5]),
        &nested(15, b"unknown"),
        &nested(5, &[0x1B, 8, 1, 0x1C]),
        &[8, 255, 255, 255, 255, 255, 255, 255, 255, 255, 1],
    ];
    let expected = concat!(
        r#"{"order_id":18446744073709551615,"steps":[-1,2,-3],"notes":{"0":"","5":"new"},"person":null,"#,
        r#""voucher":{"name":"a\"","count":7,"box":{"open":true}},"state":"PAID"}"#
    );
    assert_eq!(json(&message.concat()).unwrap(), expected);
}

#[test]
fn well_known_types_have_their_own_spelling() {
    let list = nested(6, &[nested(1, &[0x20, 1]), nested(1, &[8, 0])].concat());
    let message = [
        vec![2, 2],
        nested(1, &[8, 60, 0x10, 0xC0, 0x84, 0x3D]),
        nested(2, &[8, 90]),
        nested(3, &[]),
        nested(4, &nested(1, &[nested(1, b"k"), nested(2, &list)].concat())),
        nested(5, &[&nested(1, &[0xFB])[..], &[0x18, 2]].concat()),
    ];
    let expected =
        r#"{"at":"1970-01-01T00:01:00.001Z","took":"90s","count":0,"extra":{"k":[true,null]},"price":-0.05}"#;
    assert_eq!(json(&message.concat()).unwrap(), expected);
}

#[test]
fn bad_messages_are_refused() {
    for malformed in [&[][..], &[2, 4], &[0, 8], &[0, 0x22, 5, 1], &[0, 0x0D, 0, 0, 0, 0], &[0, 0, 0]] {
        assert!(matches!(json(malformed), Err(BadDatum::Malformed(_))), "{malformed:?}");
    }
    assert_eq!(json(&[0, 0x22, 1, 0xFF]), Err(BadDatum::NotUtf8));
    let deep = (0..300).fold(Vec::new(), |inner, _| nested(3, &inner));
    assert_eq!(json(&[&[4, 0, 0], &deep[..]].concat()), Err(BadDatum::TooDeep));
    assert!(ProtobufSchema::parse(ORDER, &[]).unwrap_err().contains("shop.Item"));
}

#[test]
fn any_bytes_give_json_or_an_error() {
    let schema = ProtobufSchema::parse(ORDER, &[ITEM.into()]).unwrap();
    let (mut rng, mut decoded) = (fastrand::Rng::with_seed(1), 0);
    for _ in 0..20_000 {
        let mut message = vec![2, rng.u8(..2) * 2];
        message.extend(
            (0..rng.usize(..10)).map(|_| rng.choice([0, 1, 2, 4, 8, 10, 16, 18, 26, 34, 42]).unwrap()),
        );
        let mut output = Vec::new();
        if schema.decode(&message, &mut output, 4096).is_ok() {
            decoded += 1;
            serde_json::from_slice::<serde_json::Value>(&output).unwrap();
        }
    }
    assert!(decoded > 1000);
}

#[test]
fn what_has_no_bearing_on_decoding_is_passed_over() {
    let text = r#"
        edition = "2023"; // message Not { }
        package a.b;
        option (custom) = { text: "};" inner { list: [1, 2] } };
        service Shop { rpc Buy (Order) returns (stream Order) { option deprecated = true; } }
        /* message Nor {
           } */
        message Order {
            reserved 9 to 11, 20; extensions 100 to max;;
            option (.a.flag).x = true;
            string message = 1 [json_name = "m", default = "a\n\x41" '\101\u00e9'];
            double enum = 2 [default = -1.5e3];
            .a.b.Order.Size size = 3 [default = L];
            b.Order.Size plain = 4 [features.field_presence = IMPLICIT];
            int32 unset = 5;
            enum Size { option allow_alias = true; S = 0 [deprecated = true]; SMALL = 0; L = -1; reserved 5; }
        }
        extend Order { int32 extra = 100; }"#;
    let mut output = Vec::new();
    ProtobufSchema::parse(text, &[]).unwrap().decode(&[0], &mut output, 1000).unwrap();
    let expected = r#"{"message":"a\nAAé","enum":-1500.0,"size":"L","plain":"S","unset":null}"#;
    assert_eq!(String::from_utf8(output).unwrap(), expected);
    let cuts = (0..text.len()).filter(|&end| ProtobufSchema::parse(&text[..end], &[]).is_err());
    assert!(cuts.count() > text.len() / 2);
    assert!(ProtobufSchema::parse(&"message A {".repeat(10_000), &[]).unwrap_err().contains("nested"));
}
