//! Reading one page of ListObjectsV2 or ListObjectVersions.
//!
//! The SDK parts versions from delete markers, and their times are too coarse to put them in order again.

use aws_sdk_s3::primitives::{DateTime, DateTimeFormat};
use aws_smithy_xml::decode::{Document, ScopedDecoder, try_data};

use super::Version;
use crate::notification::form_decode;

#[derive(Debug, Default, PartialEq)]
pub(crate) struct Page {
    pub(crate) rows: Vec<Row>,
    pub(crate) folders: Vec<String>,
    /// The parameters that ask for the next page. Empty on the last.
    pub(crate) next: Vec<(&'static str, String)>,
}

#[derive(Debug, PartialEq)]
pub(crate) struct Row {
    pub(crate) key: String,
    pub(crate) is_latest: bool,
    pub(crate) version: Version,
}

/// Gives nothing unless `xml` is a whole listing: what a damaged one leaves out would count as deleted.
pub(super) fn parse(xml: &str) -> Option<Page> {
    let mut document = Document::new(xml);
    let mut root = document.root_element().ok()?;
    let end = format!("</{}>", root.start_el().local());
    let (mut page, mut is_truncated, mut is_encoded) = (Page::default(), None, false);
    while let Some(mut tag) = root.next_tag() {
        match tag.start_el().local() {
            "Contents" | "Version" => page.rows.push(row(&mut tag, false)?),
            "DeleteMarker" => page.rows.push(row(&mut tag, true)?),
            "CommonPrefixes" => page.folders.push(text(&mut tag.next_tag()?)?),
            "IsTruncated" => is_truncated = text(&mut tag)?.parse().ok(),
            "EncodingType" => is_encoded = text(&mut tag)? == "url",
            "NextContinuationToken" => page.next.push(("continuation-token", text(&mut tag)?)),
            "NextKeyMarker" => page.next.push(("key-marker", text(&mut tag)?)),
            "NextVersionIdMarker" => page.next.push(("version-id-marker", text(&mut tag)?)),
            _ => {}
        }
    }
    let is_truncated: bool = is_truncated?;
    page.next.retain(|(_, value)| is_truncated && !value.is_empty());
    if is_encoded {
        let marker = page.next.iter_mut().filter(|(name, _)| *name == "key-marker").map(|(_, key)| key);
        for key in page.rows.iter_mut().map(|row| &mut row.key).chain(&mut page.folders).chain(marker) {
            *key = form_decode(key)?;
        }
    }
    // The decoder takes a syntax error for the end.
    let is_whole = xml.trim_end().ends_with(&end) && xml.matches("<Key>").count() == page.rows.len();
    (is_whole && is_truncated != page.next.is_empty()).then_some(page)
}

fn row(element: &mut ScopedDecoder<'_, '_>, is_deletion: bool) -> Option<Row> {
    let (mut key, mut modified, mut is_latest) = (None, None, true);
    let mut version = Version { is_deletion, ..Version::default() };
    while let Some(mut tag) = element.next_tag() {
        match tag.start_el().local() {
            "Key" => key = text(&mut tag),
            "VersionId" => version.id = Some(text(&mut tag)?).filter(|id| !id.is_empty() && id != "null"),
            "IsLatest" => is_latest = text(&mut tag)? == "true",
            "LastModified" => {
                modified = DateTime::from_str(&text(&mut tag)?, DateTimeFormat::DateTimeWithOffset).ok();
            }
            "ETag" if !is_deletion => version.etag = Some(text(&mut tag)?.trim_matches('"').to_owned()),
            "Size" => version.size = text(&mut tag)?.parse().ok()?,
            _ => {}
        }
    }
    version.modified = modified?.to_millis().ok()?;
    Some(Row { key: key?, is_latest, version })
}

fn text(tag: &mut ScopedDecoder<'_, '_>) -> Option<String> {
    try_data(tag).ok().map(Into::into)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const VERSIONS: &str = "<?xml version=\"1.0\"?>\n<ListVersionsResult xmlns=\"n\">\
        <NextKeyMarker>a+%2B</NextKeyMarker><NextVersionIdMarker>null</NextVersionIdMarker>\
        <IsTruncated>true</IsTruncated><KeyMarker/>\
        <DeleteMarker><Key>a+%2B</Key><VersionId>v2</VersionId><IsLatest>true</IsLatest>\
        <LastModified>1970-01-01T00:00:02.000Z</LastModified><Owner><ID>o</ID></Owner></DeleteMarker>\
        <Version><Key>a+%2B</Key><VersionId>null</VersionId><IsLatest>false</IsLatest>\
        <LastModified>1970-01-01T00:00:01.5Z</LastModified><ETag>&quot;7c1e&quot;</ETag><Size>9</Size></Version>\
        <EncodingType>url</EncodingType></ListVersionsResult>";

    #[test]
    fn versions_and_markers_keep_their_order() {
        let marker =
            Version { id: Some("v2".into()), modified: 2000, is_deletion: true, ..Version::default() };
        let first = Version { etag: Some("7c1e".into()), size: 9, modified: 1500, ..Version::default() };
        let rows = [(true, marker), (false, first)].map(|(is_latest, version)| Row {
            key: "a +".into(),
            is_latest,
            version,
        });
        let next = vec![("key-marker", "a +".into()), ("version-id-marker", "null".into())];
        assert_eq!(parse(VERSIONS), Some(Page { rows: rows.into(), folders: Vec::new(), next }));
    }

    #[test]
    fn a_reply_that_is_cut_anywhere_is_no_listing() {
        (0..VERSIONS.len()).for_each(|end| assert_eq!(parse(&VERSIONS[..end]), None, "{end}"));
        assert_eq!(parse("<html><body>Welcome</body></html>"), None);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn noise_never_hides_a_row_or_the_next_page(at in 0..VERSIONS.len(), noise in "[<>&/]{1,3}") {
            let damaged = format!("{}{noise}{}", &VERSIONS[..at], &VERSIONS[at..]);
            prop_assert!(parse(&damaged).is_none_or(|page| page.rows.len() == 2 && !page.next.is_empty()));
        }
    }
}
