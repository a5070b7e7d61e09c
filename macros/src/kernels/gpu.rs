//! The attributes that give a kernel its code for one kind of GPU.

use syn::{Error, Expr, ExprLit, Lit, Result};

use super::attr::Assignment;

/// What tells one such attribute from another.
pub struct Gpu {
    /// Also the name of the method of `KernelBuilder` that takes the code.
    pub attribute: &'static str,
    /// The type in kernweave that holds the code.
    pub code_type: &'static str,
    /// The keys that give the code, which are also the constructors of `code_type`.
    forms: &'static [&'static str],
    /// The one of them that takes bytes and not text.
    binary_form: &'static str,
    /// The keys that may stand beside those.
    settings: &'static [&'static str],
    pub example: &'static str,
}

pub const GPUS: [Gpu; 2] = [
    Gpu {
        attribute: "cuda",
        code_type: "CudaCode",
        forms: &["source", "ptx", "cubin"],
        binary_form: "cubin",
        settings: &["options", "entry", "cooperative"],
        example: "#[cuda(source = include_str!(\"kernel.cu\"))]",
    },
    Gpu {
        attribute: "level_zero",
        code_type: "LevelZeroCode",
        forms: &["source", "spirv"],
        binary_form: "spirv",
        settings: &["options", "entry"],
        example: "#[level_zero(source = include_str!(\"kernel.cl\"))]",
    },
];

/// The keys that were given for one GPU.
#[derive(Clone)]
pub struct Settings {
    pub gpu: &'static Gpu,
    /// Its name is one of the GPU's forms.
    pub code: Option<Assignment>,
    pub options: Option<Assignment>,
    pub entry: Option<Assignment>,
    pub cooperative: Option<Assignment>,
}

impl Settings {
    pub fn new(gpu: &'static Gpu) -> Self {
        Self { gpu, code: None, options: None, entry: None, cooperative: None }
    }

    pub fn set(&mut self, setting: Assignment) -> Result<()> {
        let (key, forms) = (&setting.name, self.gpu.forms);
        let refuse = |message: String| Err(Error::new(key.span(), message));
        let slot = match key.to_string().as_str() {
            form if forms.contains(&form) => &mut self.code,
            "options" => &mut self.options,
            "entry" => &mut self.entry,
            key @ "cooperative" if self.gpu.settings.contains(&key) => &mut self.cooperative,
            _ => {
                let keys = listed(&[forms, self.gpu.settings].concat(), "or");
                return refuse(format!("unknown key `{key}`: expected {keys}"));
            }
        };
        match slot {
            Some(earlier) if earlier.name == *key => refuse(format!("`{key}` is given twice")),
            Some(_) => refuse(format!("give only one of {}", listed(forms, "and"))),
            None => {
                *slot = Some(setting);
                Ok(())
            }
        }
    }

    /// Fills a declaration's settings in from those of its block.
    pub fn inherit(&mut self, defaults: Self) {
        // The block's settings describe the block's code.
        if self.code.is_none() {
            self.code = defaults.code;
            self.options = self.options.take().or(defaults.options);
            self.entry = self.entry.take().or(defaults.entry);
            self.cooperative = self.cooperative.take().or(defaults.cooperative);
        }
    }

    pub fn check(&self) -> Result<()> {
        match (&self.code, &self.options, self.entry.as_ref().or(self.cooperative.as_ref())) {
            (None, Some(Assignment { name, .. }), _) | (None, _, Some(Assignment { name, .. })) => {
                let forms = listed(self.gpu.forms, "or");
                let message = format!("`{name}` has no code to apply to: add {forms}");
                Err(Error::new(name.span(), message))
            }
            (Some(code), Some(options), _) if code.name != "source" => {
                let message = format!(
                    "`options` are for compiling `source`, and `{}` is compiled already",
                    code.name
                );
                Err(Error::new(options.name.span(), message))
            }
            (
                Some(Assignment { name, value: Expr::Lit(ExprLit { lit: Lit::Str(path), .. }) }),
                ..,
            ) if name == self.gpu.binary_form => {
                let message = format!("`{name}` takes bytes: read a file with `include_bytes!`");
                Err(Error::new(path.span(), message))
            }
            _ => Ok(()),
        }
    }
}

/// As in "`a`, `b` or `c`".
fn listed(keys: &[&str], conjunction: &str) -> String {
    let (last, others) = keys.split_last().expect("every GPU has a form of code");
    format!("`{}` {conjunction} `{last}`", others.join("`, `"))
}
