//! Finding a table's delimiter and header.

use sluicebox_formats::{CsvOptions, Format};
use sluicebox_record::Position;

use crate::support::{Read, read};

fn csv(table: &str) -> Read {
    read(&Format::Csv(CsvOptions::default()), table)
}

/// The records, without their quotes.
#[track_caller]
fn brief(read: &Read) -> String {
    assert_eq!(read.rejections, []);
    read.texts().concat().replace('"', "")
}

#[test]
fn one_table_is_read_however_it_was_saved() {
    let saved = [
        ("name,age\nAnn,3\nBo,4", 0),
        ("\u{FEFF}name;age\r\nAnn;3\r\nBo;4\r\n;\r\n", 1),
        ("name\tage\rAnn\t3\rBo\t4\r", 0),
        ("\n\n\"name\"|\"age\"\nAnn|3\nBo|4\n", 2),
        ("sep=:\nname:age\nAnn:3\nBo:4\n", 1),
        ("name,age,,\nAnn,3,,\nBo,4\n", 0),
        ("name,age\nAnn,3,\nBo,4,\n", 0),
        ("Pupils\nname,age\nAnn,3\nBo,4\n", 1),
        ("Pupils;\n;\nname;age\nAnn;3\nBo;4\n", 2),
        ("Pupils,,\nname,age,\nAnn,3,\nBo,4,\n", 1),
        ("Pupils, by age, in May\nname,age\nAnn,3\nBo,4\n", 1),
        ("Pupils, 2024\n\"Best\" class\nname;age\nAnn;3\nBo;4\n", 2),
        ("# Exported: May 2, 2024\n# Source: school\nname,age\nAnn,3\nBo,4\n", 2),
    ];
    for (table, skipped) in saved {
        let read = csv(table);
        assert_eq!((&*brief(&read), read.skipped), ("{name:Ann,age:3}{name:Bo,age:4}", skipped), "{table:?}");
    }
}

#[test]
fn titles_delimiters_and_names_are_told_apart() {
    let tables = [
        ("item;price\nA;1,5\nB;2,5\n", "{item:A,price:1,5}{item:B,price:2,5}"),
        ("item;price, EUR\nA;1,5\n", "{item:A,price, EUR:1,5}"),
        ("id,tags\nx,a;b;c\ny,d;e;f\n", "{id:x,tags:a;b;c}{id:y,tags:d;e;f}"),
        ("price\n1,5\n2,5\n", "{price:1,5}{price:2,5}"),
        ("name\nAnn\nBo\nLee, Cy\n", "{name:Ann}{name:Bo}{name:Lee, Cy}"),
        ("name\n\"Lee, Cy\"\n\"Li, Bo\"\n", "{name:Lee, Cy}{name:Li, Bo}"),
        ("name, city\nAnn, Oslo\n", "{name:Ann, city: Oslo}"),
        ("Staff list,,\na,b,c\nx,y,z\n", "{a:x,b:y,c:z}"),
        ("Staff\na,b\nx,y\n", "{a:x,b:y}"),
        ("Staff\na,b\nx,y\n,z\n", "{a:x,b:y}{a:,b:z}"),
        ("Account;123;\nFrom:;May;\n;;\na;b;c\nx;y;z\n", "{a:x,b:y,c:z}"),
        ("Author,Ann\n\na,b,c\n1,2,3\n", "{a:1,b:2,c:3}"),
        ("Sales\n\nland,2023,2024\nNO,1,2\n", "{land:NO,2023:1,2024:2}"),
        ("a,,\n1,2,\n", "{a:1,column_2:2}"),
        (",name\nr,Ann\ns,Bo\n", "{column_1:r,name:Ann}{column_1:s,name:Bo}"),
        ("a,,c\nx,y,z\n1,2,3\n", "{a:x,column_2:y,c:z}{a:1,column_2:2,c:3}"),
        ("#id,name\nx,Ann\n1,Bo\n", "{#id:x,name:Ann}{#id:1,name:Bo}"),
        ("a,a,a_2,,column_4,a\n1,2,3,4,5,6\n", "{a:1,a_3:2,a_2:3,column_4_2:4,column_4:5,a_4:6}"),
        ("# From: x\n# To: y\nname\nAnn\n", "{name:Ann}"),
        ("Staff list\n\nid\n1\n", "{id:1}"),
        ("a,b\n", ""),
        ("Staff,,\n,,\na,b,c\n", ""),
        ("\u{FEFF}\n;;\n", ""),
    ];
    for (table, expected) in tables {
        assert_eq!(brief(&csv(table)), expected, "{table:?}");
    }
}

#[test]
fn years_dates_and_numbers_can_be_names() {
    let tables = [
        ("land,2021,2022\nNO,1999,2005\nSE,4,5\n", "{land:NO,2021:1999,2022:2005}{land:SE,2021:4,2022:5}"),
        ("shop,1,2,3\nA,7,5,9\n", "{shop:A,1:7,2:5,3:9}"),
        (",10,20\n0,1,2\n1,3,4\n", "{column_1:0,10:1,20:2}{column_1:1,10:3,20:4}"),
        ("name,25%,50%\nA,1,2\n", "{name:A,25%:1,50%:2}"),
        ("item;01.01.2024\nTea;1,5\n", "{item:Tea,01.01.2024:1,5}"),
        ("2024-01,2024-02\n1,2\n", "{2024-01:1,2024-02:2}"),
        (",0\na,1\nb,2\n", "{column_1:a,0:1}{column_1:b,0:2}"),
        (",price\na,none\nb,2\n", "{column_1:a,price:none}{column_1:b,price:2}"),
        ("By month,,\nitem,2024-01,2024-02\nTea,1,2\n", "{item:Tea,2024-01:1,2024-02:2}"),
        ("Sales\nitem,2024-01,2024-02\nTea,1,2\n", "{item:Tea,2024-01:1,2024-02:2}"),
        (
            "Source,Bank,\n\nAs of,2024-01-01,\n\nland,id,1960,1961,\nNO,n,5,6,\n",
            "{land:NO,id:n,1960:5,1961:6}",
        ),
    ];
    for (table, expected) in tables {
        assert_eq!(brief(&csv(table)), expected, "{table:?}");
    }
}

#[test]
fn bad_rows_do_not_unseat_the_header() {
    for (table, good, bad) in
        [("a,b\n1,2,3\n4,5,6\n", 0, 2), ("a,b\nx,y\np,q,r,s,t\n", 1, 1), ("a,b,c\nx,y\nu,v\n", 0, 2)]
    {
        let read = csv(table);
        assert_eq!((read.records.len(), read.rejections.len(), read.skipped), (good, bad, 0), "{table:?}");
    }
}

#[test]
fn doubt_is_one_rejection_that_names_the_way_out() {
    let wide = "a,".repeat(70_000);
    let tables = [
        ("a,b;c\nx,y;z\n", "`delimiter`"),
        ("name,,\nAnn,x,y\nBo,u,v\n", "`header_line`"),
        ("name\nLee, Cy\nLi, Bo\n", "`header_line`"),
        ("a,b\nx,y,z\nu,v,w\n", "`header_line`"),
        ("1,Ann\n2,Bo\n", "`columns`"),
        ("Who,,What\nname,city,sum\nAnn,Oslo,1\nBo,Rome,2\n", "`header_line`"),
        ("Staff list\n\"\"\nname\nAnn\n", "`header_line`"),
        ("1,2,3", "`columns`"),
        ("Ann,Oslo,3\n", "`columns`"),
        ("a,1,2,3\nb,4,5,6\n", "`columns`"),
        ("01/02/2024,-5.00,,Shop\n01/03/2024,-6.00,101,Cheque\n", "`columns`"),
        ("2024-01-01,Ann,1999\n2024-01-02,Bo,12\n", "`columns`"),
        ("By week,,\nitem,1,2\nTea,5,3\n", "`header_line`"),
        ("Sum,Columns,,\nRows,2023,2024,Total\nTea,1,2,3\nAll,1,2,3\n", "`header_line`"),
        ("\"name,city\nAnn,Oslo\nBo,Rome\n", "quote"),
        ("a\0,\0b\0\n\0", "`encoding`"),
        (&wide, "65536 columns"),
    ];
    for (table, way_out) in tables {
        let read = csv(table);
        let [rejection] = &read.rejections[..] else { panic!("{table:?} gave {read:?}") };
        assert!(rejection.message.contains(way_out), "{table:?} gave {rejection}");
        assert_eq!(
            (read.records.len(), rejection.position, rejection.size),
            (0, Some(Position::START), None)
        );
    }
}

#[test]
fn options_settle_doubt() {
    let with = |delimiter, header_line, columns: &[&str], table| {
        let columns = (!columns.is_empty()).then(|| columns.iter().map(|name| name.to_string()).collect());
        read(&Format::Csv(CsvOptions { delimiter, header_line, columns }), table)
    };
    assert_eq!(brief(&with(Some(b';'), None, &[], "a,b;c\nx,y;z\n")), "{a,b:x,y,c:z}");
    assert_eq!(brief(&with(None, Some(1), &[], "name\nLee, Cy\nLi, Bo\n")), "{name:Lee, Cy}{name:Li, Bo}");
    assert_eq!(brief(&with(None, Some(3), &[], "\"x,y\r\nu,v\r\n1;2\r\n3;4")), "{1:3,2:4}");
    assert_eq!(brief(&with(None, None, &["a", "b"], "1;2,5\n3;4\n")), "{a:1,b:2,5}{a:3,b:4}");
    assert_eq!(brief(&with(None, Some(1), &["a", "b"], "x,y\n1,2\n")), "{a:1,b:2}");
    assert!(with(Some(b'\t'), None, &[], "a,b\n1,2\n").rejections[0].message.contains("`delimiter`"));
    assert!(with(None, Some(5), &[], "a,b\n1,2\n").rejections[0].message.contains("`header_line`"));
}
