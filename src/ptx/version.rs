//! Lets a driver read PTX that a newer compiler has made.

/// Returns the newest version of PTX that a driver for this version of CUDA reads, such as 12040 for 12.4.
fn newest(driver: i32) -> (i32, i32) {
    match (driver / 1000, driver % 1000 / 10) {
        // CUDA 12.6 brought no new version.
        (12, minor @ 6..) => (8, minor - 1),
        (major, minor) => (major - 4, minor),
    }
}

/// Lowers the `.version` to what the driver reads. A compiler states its own, whatever the code uses, and the driver
/// still refuses an instruction that it does not know.
pub(crate) fn for_driver(mut text: String, driver: i32) -> String {
    let stated = text
        .lines()
        .find_map(|line| line.trim_start().strip_prefix(".version")?.split_whitespace().next());
    let version = stated.and_then(|it| {
        let (major, minor) = it.split_once('.')?;
        Some((major.parse().ok()?, minor.parse().ok()?))
    });
    let (major, minor) = newest(driver);
    if let Some(stated) = stated.filter(|_| version > Some((major, minor))) {
        let start = stated.as_ptr().addr() - text.as_ptr().addr();
        text.replace_range(start..start + stated.len(), &format!("{major}.{minor}"));
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_version_beyond_the_drivers_changes() {
        let text =
            |version| format!("// .version 9.9\r\n\t.version {version} // 9.5\r\n.target sm_75");
        for (driver, lowered) in [
            (12_040, "8.4"),
            (12_060, "8.5"),
            (12_090, "8.8"),
            (13_000, "9.0"),
            (13_050, "9.5"),
            (14_000, "9.5"),
        ] {
            assert_eq!(for_driver(text("9.5"), driver), text(lowered));
        }
    }
}
