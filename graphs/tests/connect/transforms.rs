//! The transforms that add headers.

use super::*;

/// `options` are parted by blanks.
fn transform(class: &str, options: &str) -> File {
    let options =
        String::from_iter(options.split_whitespace().map(|option| format!("transforms.a.{option}\n")));
    sink("").with(&format!("transforms=a\ntransforms.a.type=io.lenses.connect.smt.header.{class}\n{options}"))
}

#[track_caller]
fn expect_header(class: &str, options: &str, header: &str) {
    let file = transform(class, &format!("header.name=h {options}")).accepted();
    file.has(&format!("sink.headers = [{{ name = 'h', {header} }}]")).notes(&[]);
}

#[test]
fn timestamp_converter_takes_each_option() {
    expect_header(
        "TimestampConverter",
        "field=_key.a.b target.type=string format.from.pattern=yyyyMMdd,yyyy-MM-dd format.to.pattern=yyyy/MM \
         unix.precision=seconds target.timezone=Asia/Kolkata rolling.window.type=hours rolling.window.size=2",
        "time = 'key.a.b', parse = ['yyyyMMdd', 'yyyy-MM-dd'], unit = 'seconds', format = 'yyyy/MM', \
         time_zone = 'Asia/Kolkata', window = '2h'",
    );
    for (options, time, format) in [
        ("target.type=unix", "value", "epoch"),
        ("target.type=Date field=_timestamp", "timestamp", "yyyy-MM-dd"),
        ("target.type=Timestamp field=at", "value.at", "iso"),
        ("target.type=Time field=_value.at", "value.at", "HH:mm:ss.SSS'Z'"),
    ] {
        let header =
            format!("time = '{time}', format = \"{format}\", unit = 'milliseconds', time_zone = 'UTC'");
        expect_header("TimestampConverter", options, &header);
    }
    transform("TimestampConverter", "header.name=h target.type=unix timezone=CET")
        .accepted()
        .notes(&["a.timezone"]);
}

#[test]
fn each_precision_and_window_has_its_unit() {
    for (precision, unit, window) in [("microseconds", "minutes", "60m"), ("nanoseconds", "seconds", "60s")] {
        expect_header(
            "TimestampConverter",
            &format!(
                "target.type=unix unix.precision={precision} rolling.window.type={unit} rolling.window.size=60"
            ),
            &format!(
                "time = 'value', format = 'epoch', unit = '{precision}', time_zone = 'UTC', window = '{window}'"
            ),
        );
    }
}

#[test]
fn the_wall_clock_has_three_single_headers() {
    let utc = "time = 'wallclock', time_zone = 'UTC'";
    expect_header("InsertWallclock", "", &format!("{utc}, format = 'iso-local'"));
    expect_header("InsertWallclock", "value.type=epoch", &format!("{utc}, format = 'epoch'"));
    expect_header(
        "InsertRollingWallclock",
        "format=HH-mm",
        &format!("{utc}, format = 'HH-mm', window = '15m'"),
    );
    expect_header(
        "InsertWallclockDateTimePart",
        "date.time.part=MONTH timezone=Europe/Oslo",
        "time = 'wallclock', format = 'M', time_zone = 'Europe/Oslo'",
    );
}

#[test]
fn six_transforms_add_every_part_of_a_time() {
    for (clock, time) in
        [("Wallclock", "wallclock"), ("RecordTimestamp", "timestamp"), ("FieldTimestamp", "value")]
    {
        for (rolling, window) in [("", None), ("Rolling", Some("15m"))] {
            let file = transform(
                &format!("Insert{rolling}{clock}Headers"),
                "header.prefix.name=_ day.format=D locale=en",
            );
            let file = file.accepted();
            let headers = file.notes(&[]).get("sink.headers").unwrap().as_array().unwrap();
            let all =
                |option| Vec::from_iter(headers.iter().map(|it| it.get(option).and_then(Value::as_str)));
            assert_eq!(
                all("name"),
                ["_year", "_month", "_day", "_hour", "_minute", "_second", "_date"].map(Some)
            );
            assert_eq!(all("format"), ["yyyy", "MM", "D", "HH", "mm", "ss", "yyyy-MM-dd"].map(Some));
            assert_eq!((all("time"), all("window")), (vec![Some(time); 7], vec![window; 7]));
        }
    }
}

#[test]
fn what_cannot_be_matched_is_refused_by_name() {
    let other = "transforms=a\ntransforms.a.type=org.apache.kafka.connect.transforms.MaskField$Value";
    sink("").with(other).refused(&["`transforms.a.type`", "MaskField$Value` is not supported"]);
    sink("").with("transforms=a").refused(&["`transforms.a.type` is missing"]);
    sink("").with("transforms.a.type=b").accepted().notes(&["does not list"]);
    for (class, options, hint) in [
        ("RenameHeader", "", "RenameHeader"),
        ("InsertWallclock", "", "needs `header.name`"),
        ("InsertWallclock", "header.name=h predicate=p", "`transforms.a.predicate`"),
        ("InsertWallclock", "header.name=h format=GGGG", "`transforms.a.format`"),
        ("InsertWallclock", "header.name=h timezone=Mars/Olympus", "`transforms.a.timezone`"),
        ("InsertWallclockHeaders", "locale=fr", "only English"),
        ("InsertRollingWallclockHeaders", "rolling.window.type=hours rolling.window.size=25", "1 to 24"),
        ("TimestampConverter", "header.name=h target.type=string", "needs `format.to.pattern`"),
    ] {
        transform(class, options).refused(&[hint]);
    }
}
