//! Finds a kernel or a variable by the name that it has in C++.

use cpp_demangle::{DemangleOptions, Symbol};

/// An error lists so many names at most.
const MAX_LISTED: usize = 20;

/// Returns the symbol's forms from the most exact to the least, such as `n::scale<float>(float*)`, `n::scale<float>`
/// and `n::scale`.
fn forms(symbol: &str) -> [String; 3] {
    let parsed = Symbol::new(symbol).ok().filter(|_| symbol.starts_with("_Z"));
    let demangle = |options| parsed.as_ref().and_then(|it| it.demangle_with_options(&options).ok());
    let options = DemangleOptions::new().no_return_type();
    let [whole, name] =
        [options, options.no_params()].map(|it| demangle(it).unwrap_or_else(|| symbol.to_owned()));
    let plain = name.split('<').next().unwrap_or_default().to_owned();
    [whole, name, plain]
}

/// Returns the one symbol that `name` stands for best. Namespaces may be left out, unless it begins with `::`. The error
/// tells the candidates, which are each a `what`.
pub(super) fn find<'a>(name: &str, symbols: &'a [String], what: &str) -> Result<&'a str, String> {
    let squeezed = |text: &str| text.replace(' ', "");
    let all = Vec::from_iter(symbols.iter().map(|symbol| (symbol, forms(symbol))));
    let list = |found: &[&(&String, [String; 3])]| {
        let names =
            Vec::from_iter(found.iter().take(MAX_LISTED).map(|it| format!("`{}`", it.1[0])));
        names.join(", ") + if found.len() > MAX_LISTED { " and more" } else { "" }
    };
    let wanted = squeezed(name.trim_start_matches("::"));
    let tail = format!("::{wanted}");
    for (is_partial, form) in
        [false, true].into_iter().flat_map(|it| [0, 1, 2].map(|form| (it, form)))
    {
        let is_meant = |text: String| {
            if is_partial {
                text.ends_with(&tail) && !name.starts_with("::")
            } else {
                text == wanted
            }
        };
        match Vec::from_iter(all.iter().filter(|it| is_meant(squeezed(&it.1[form]))))[..] {
            [] => {}
            [only] => return Ok(only.0),
            ref several => {
                return Err(format!(
                    "`{name}` could be any of {}: name one in full",
                    list(several)
                ));
            }
        }
    }
    let others = Vec::from_iter(&all);
    let others =
        if others.is_empty() { String::new() } else { format!(", only {}", list(&others)) };
    Err(format!("the code has no {what} named `{name}`{others}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(name: &str) -> Result<String, String> {
        let symbols = [
            "plain",
            "_Z5scaleIfEvPT_",
            "_Z5scaleIiEvPT_",
            "_ZN1n6nestedEv",
            "_Z3addPf",
            "_Z3addPi",
            "_Z4onlyILi4EEvv",
            "_ZN1n5plainEv",
            "_ZN1n5tableE",
            "f",
        ];
        find(name, &symbols.map(str::to_owned), "kernel").map(str::to_owned)
    }

    #[test]
    fn a_name_is_found_in_any_form_that_is_unique() {
        for (name, symbol) in [
            ("plain", "plain"),
            ("n::plain", "_ZN1n5plainEv"),
            ("nested", "_ZN1n6nestedEv"),
            ("scale< float >", "_Z5scaleIfEvPT_"),
            ("add(int *)", "_Z3addPi"),
            ("only", "_Z4onlyILi4EEvv"),
            ("table", "_ZN1n5tableE"),
            ("f", "f"),
        ] {
            assert_eq!(found(name).as_deref(), Ok(symbol));
        }
    }

    #[test]
    fn otherwise_the_candidates_are_listed() {
        assert_eq!(
            found("add").unwrap_err(),
            "`add` could be any of `add(float*)`, `add(int*)`: name one in full"
        );
        assert!(found("::nested").is_err());
        assert!(found("scale").unwrap_err().contains("`scale<float>(float*)`, `scale<int>(int*)`"));
        assert!(
            found("ested")
                .unwrap_err()
                .starts_with("the code has no kernel named `ested`, only `plain`, ")
        );
    }
}
