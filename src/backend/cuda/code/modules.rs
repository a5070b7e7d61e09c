//! Turns a kernel's code into a module, with the variants that programmatic dependent launch (PDL) needs.

use std::collections::HashMap;
use std::num::NonZero;
use std::sync::{Arc, Weak};

use lru::LruCache;
use parking_lot::Mutex;
use xxhash_rust::xxh3::xxh3_128;

use super::module::{Module, assemble};
use super::{image, names, nvrtc};
use crate::backend::cuda::driver::{Context, driver_version};
use crate::backend::{LoadError, includes};
use crate::error::Result;
use crate::graph::CudaImage;
use crate::ptx::{self, PdlEntries, Refusal};

/// So many kernels with C++ names keep their modules, so that building one again compiles nothing.
const KEPT_NAMES: NonZero<usize> = NonZero::new(64).unwrap();

/// The number changes with the files that a source includes.
type Identity = (CudaImage, u128);
/// A module, and a kernel's name in it.
type Entry = (Arc<Module>, String);
/// A kernel with a C++ name also keeps the module of its whole source.
type Named = (Entry, Arc<Module>);

/// Kernels with the same code share a module, and so its variables.
pub(crate) struct Modules {
    pub context: Arc<Context>,
    pub capability: (u32, u32),
    loaded: Mutex<HashMap<Identity, Weak<Module>>>,
    precompiled: Mutex<HashMap<CudaImage, Weak<Precompiled>>>,
    cpp_names: Mutex<LruCache<(Identity, String), Named>>,
}

/// A module that has only to be loaded.
pub(crate) struct Precompiled {
    ptx: String,
    pdl_entries: HashMap<String, Result<PdlEntries, Refusal>>,
    binary: Vec<u8>,
}

impl Modules {
    pub fn new(context: Arc<Context>, capability: (u32, u32)) -> Self {
        let (loaded, precompiled) = <_>::default();
        Self {
            context,
            capability,
            loaded,
            precompiled,
            cpp_names: Mutex::new(LruCache::new(KEPT_NAMES)),
        }
    }

    /// Finds the kernel that the code calls `name`, or would in C++.
    pub fn find(&self, image: &CudaImage, name: &str) -> Result<Entry, LoadError> {
        let (identity, module) = self.identify(image)?;
        if module.function(name)?.is_some() {
            return Ok((module, name.to_owned()));
        }
        let key = (identity, name.to_owned());
        if let Some((entry, _)) = self.cpp_names.lock().get(&key) {
            return Ok(entry.clone());
        }
        let kernels = module.kernels()?;
        let among = |name: &str| {
            names::find(name, &kernels, "kernel").map(|it| (module.clone(), it.to_owned()))
        };
        let entry = match (among(&format!("::{name}")), image) {
            (Ok(entry), _) => Ok(entry),
            // A template's instance exists only in a compilation that asks for it, and hides those in namespaces.
            (_, CudaImage::Source { text, options }) => {
                match self.compile(text, options, &[name.to_owned()]) {
                    Ok(nvrtc::Compiled { ptx, mut entries }) => match entries.swap_remove(0) {
                        symbol if kernels.contains(&symbol) => Ok((module.clone(), symbol)),
                        symbol => Ok((self.get(&CudaImage::Ptx(ptx.into()))?, symbol)),
                    },
                    Err(log) => among(name).map_err(|problem| format!("{problem}\n{log}")),
                }
            }
            _ => among(name),
        };
        let entry = entry.map_err(|log| LoadError::Build { log })?;
        // It is dropped outside the lock, since unloading waits for the GPU.
        let _evicted = self.cpp_names.lock().push(key, (entry.clone(), module));
        Ok(entry)
    }

    pub fn get(&self, image: &CudaImage) -> Result<Arc<Module>, LoadError> {
        self.identify(image).map(|(_, module)| module)
    }

    fn identify(&self, image: &CudaImage) -> Result<(Identity, Arc<Module>), LoadError> {
        let compile = |text, options| {
            self.compile(text, options, &[])
                .map(|it| it.ptx)
                .map_err(|log| LoadError::Build { log })
        };
        let (included, compiled) = match image {
            CudaImage::Source { text, options } => match includes::fingerprint(text, options) {
                Some(fingerprint) => (fingerprint, None),
                None => compile(text, options).map(|ptx| (xxh3_128(ptx.as_bytes()), Some(ptx)))?,
            },
            _ => (0, None),
        };
        let identity = (image.clone(), included);
        if let Some(module) = self.loaded.lock().get(&identity).and_then(Weak::upgrade) {
            return Ok((identity, module));
        }
        let _span = tracing::debug_span!(target: "kernweave::device", "load_module").entered();
        let precompiled = self.precompiled.lock().get(image).and_then(Weak::upgrade);
        let module = Arc::new(match image {
            _ if let Some(Precompiled { ptx, pdl_entries, binary }) = precompiled.as_deref() => {
                let mut module = self.load(binary)?;
                (module.ptx, module.pdl_entries) = (Some(ptx.clone()), pdl_entries.clone());
                module
            }
            CudaImage::Source { text, options } => {
                self.load_ptx(compiled.map_or_else(|| compile(text, options), Ok)?)?
            }
            CudaImage::Ptx(text) => {
                self.load_ptx(ptx::for_driver(text.to_string(), driver_version()))?
            }
            CudaImage::Cubin(bytes) => {
                image::check_complete(bytes).map_err(|log| LoadError::Build { log })?;
                self.load(bytes)?
            }
        });
        // No lock is held while it builds, so that nobody waits for another's compile.
        let mut loaded = self.loaded.lock();
        if let Some(first) = loaded.get(&identity).and_then(Weak::upgrade) {
            return Ok((identity, first));
        }
        loaded.retain(|_, module| module.strong_count() > 0);
        loaded.insert(identity.clone(), Arc::downgrade(&module));
        Ok((identity, module))
    }

    /// Compiles generated CUDA C all the way to a binary. Other code is left for loading.
    pub fn precompile(&self, image: &CudaImage) -> Result<Option<Arc<Precompiled>>, LoadError> {
        let CudaImage::Source { text, options } = image else { return Ok(None) };
        let ptx = self.compile(text, options, &[]).map_err(|log| LoadError::Build { log })?.ptx;
        let parsed = ptx::Module::parse(&ptx).ok();
        let (binary, pdl_entries) =
            match parsed.and_then(|it| ptx::add_pdl(&it, self.capability).ok()) {
                Some(rewritten) => (assemble(&self.context, &rewritten.text)?, rewritten.entries),
                None => (assemble(&self.context, &ptx)?, HashMap::new()),
            };
        let precompiled = Arc::new(Precompiled { ptx, pdl_entries, binary });
        let mut all = self.precompiled.lock();
        all.retain(|_, it| it.strong_count() > 0);
        all.insert(image.clone(), Arc::downgrade(&precompiled));
        Ok(Some(precompiled))
    }

    fn compile(
        &self,
        text: &str,
        options: &[String],
        entries: &[String],
    ) -> Result<nvrtc::Compiled, String> {
        let compiled = nvrtc::compile("kernel.cu", text, options, entries, self.capability);
        let compiled = compiled.map_err(|error| error.to_string())?;
        Ok(nvrtc::Compiled { ptx: ptx::for_driver(compiled.ptx, driver_version()), ..compiled })
    }

    fn load_ptx(&self, text: String) -> Result<Module, LoadError> {
        let mut module = match self.load_with_pdl(&text) {
            Ok(Some(module)) => module,
            Ok(None) => self.load(text.as_bytes())?,
            Err(problem) => {
                let module = self.load(text.as_bytes())?;
                tracing::warn!(
                    problem,
                    "the PTX is loaded as it is, with no programmatic dependent launch"
                );
                module
            }
        };
        module.ptx = Some(text);
        Ok(module)
    }

    /// Returns `None` for a module that is not eligible, which is ordinary.
    fn load_with_pdl(&self, text: &str) -> Result<Option<Module>, String> {
        let parsed = ptx::Module::parse(text)
            .map_err(|error| format!("{error}; so only the sizes of parameters are checked"))?;
        let rewritten = ptx::add_pdl(&parsed, self.capability);
        let Ok(rewritten) = rewritten
            .inspect_err(|reason| tracing::debug!(%reason, "no programmatic dependent launch"))
        else {
            return Ok(None);
        };
        let mut module = self
            .load(rewritten.text.as_bytes())
            .map_err(|error| format!("the rewritten PTX did not load: {error:?}"))?;
        module.pdl_entries = rewritten.entries;
        Ok(Some(module))
    }

    pub fn load(&self, code: &[u8]) -> Result<Module, LoadError> {
        Module::load(&self.context, code)
    }
}
