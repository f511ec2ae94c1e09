//! The stored format. Tables that users have depend on every value here.

use std::path::Path;
use std::sync::Arc;

use arrow_array::*;
use arrow_schema::{DataType, Field, TimeUnit};

use crate::base::Kind;
use crate::clustered::manifest::{ClusterKey, Manifest, seal};
use crate::key::{KeyColumn, SortKey};
use crate::scan::fuzz::{each_seed, mutate};
use crate::types::{Class, Column, Type};

const VERSION_1: &str = concat!(
    r#"{"format_version":1,"commit":7,"operation":"append","by":["id"],"columns":["#,
    r#"{"name":"id","type":"vu","levels":["b","a"],"ordered":true},"#,
    r#"{"name":"at","type":"tsu:UTC","attributes":"text"},{"name":"n","type":"l","whole":true},"#,
    r#"{"name":"gap","type":"g","units":"days"},"#,
    r#"{"name":"all","type":"+l","fields":[{"name":"item","type":"d:9,2","required":true}]}],"#,
    r#""compression":"zstd","row_group_rows":2,"file_rows":4,"metadata":{"r":"more"},"files":["#,
    r#"{"name":"part-1.parquet","bytes":9,"rows":3,"row_groups":2,"level":1,"appended":6,"#,
    r#""first":["bYQ=="],"last":[null]}],"retired":["part-0.parquet"],"crc32":3022542174}"#
);

fn parse(text: &[u8]) -> Result<Manifest, Kind> {
    Manifest::parse(text, Path::new("manifest")).map_err(|error| error.kind)
}

#[test]
fn version_1_is_read_and_written_as_it_was() {
    let manifest = parse(VERSION_1.as_bytes()).unwrap();
    let levels = Arc::new(vec!["b".into(), "a".into()]);
    let time = Type::of(DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into())));
    let item = Field::new("item", DataType::Decimal128(9, 2), false);
    let columns = [
        Column::new("id", Type::TEXT.with_class(Class::Factor { levels, ordered: true })),
        Column::new("at", Type { attributes: Some("text".into()), ..time }),
        Column::new("n", Type::COUNT),
        Column::new("gap", Type::DOUBLE.with_class(Class::Difftime { units: "days".into() })),
        Column::new("all", Type::of(DataType::List(item.into()))),
    ];
    assert_eq!(manifest.columns, columns);
    assert_eq!(String::from_utf8(manifest.text().unwrap()).unwrap(), VERSION_1);
}

#[test]
fn any_damage_to_a_manifest_is_noticed() {
    for at in 0..VERSION_1.len() {
        let mut text = VERSION_1.as_bytes().to_vec();
        assert_eq!(parse(&text[..at]).err(), Some(Kind::Corrupt));
        text[at] ^= 1;
        assert_eq!(parse(&text).err(), Some(Kind::Corrupt), "byte {at}");
    }
}

/// The checksum is made right again, so that the damage reaches what reads each field.
#[test]
fn fuzz_manifests_are_refused_or_can_be_written_back() {
    let body = &VERSION_1.as_bytes()[..VERSION_1.rfind(r#","crc32""#).unwrap()];
    let words = "+l +L +s +m +r +w:2 +w:-1 +ud:0 +us: +vl d:99,200 d:9,2,7 w:-1 tsu: \\u0000 null \
        18446744073709551615 -1 [] {} ../ \" , 0";
    let tokens = Vec::from_iter(words.split(' ').map(str::as_bytes));
    each_seed(5000, |rng| match parse(&seal(mutate(body, &tokens, true, rng))) {
        Ok(manifest) => {
            let again = parse(&manifest.text().unwrap()).unwrap();
            assert_eq!((again.files, again.columns), (manifest.files, manifest.columns));
        }
        Err(kind) => assert!(matches!(kind, Kind::Corrupt | Kind::Unsupported), "{kind:?}"),
    });
}

#[test]
fn a_newer_format_is_refused_whatever_else_it_holds() {
    assert_eq!(parse(br#"{"files":1,"format_version":2}"#).err(), Some(Kind::Unsupported));
}

#[test]
fn keys_are_stored_as_they_were() {
    let cases: [(ArrayRef, &str); 12] = [
        (Arc::new(BooleanArray::from(vec![true])), "n1"),
        (Arc::new(Int32Array::from(vec![-7])), "n-7"),
        (Arc::new(UInt32Array::from(vec![u32::MAX])), "n4294967295"),
        (Arc::new(UInt64Array::from(vec![1])), "n-9223372036854775807"),
        (Arc::new(Date32Array::from(vec![19_000])), "n19000"),
        (Arc::new(TimestampMicrosecondArray::from(vec![-5])), "n-5"),
        (Arc::new(Float32Array::from(vec![1.0])), "n4607182418800017408"),
        (Arc::new(Float64Array::from(vec![-1.0])), "n-4607182418800017409"),
        (Arc::new(Float64Array::from(vec![-0.0])), "n0"),
        (Arc::new(Float64Array::from(vec![f64::NAN])), "n9223372036854775807"),
        (Arc::new(StringViewArray::from(vec!["\u{e9}"])), "bw6k="),
        (Arc::new(Decimal128Array::from(vec![1])), "bgAAAAAAAAAAAAAAAAAAAAQ=="),
    ];
    for (array, text) in cases {
        let key = ClusterKey(vec![KeyColumn::new(&array, SortKey::group(0)).unwrap().point(0)]);
        assert_eq!(Vec::from(key.clone()), [Some(text.to_owned())]);
        assert_eq!(ClusterKey::try_from(vec![Some(text.to_owned())]), Ok(key));
    }
}
