//! Finds NVIDIA's libraries and headers where people install them.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

/// These are the parts of a toolkit, of a conda environment, and of what pip installs.
const PARTS: [&str; 6] = [
    "",
    "targets/*",
    "Library",
    "lib*/python*/*-packages/nvidia/*",
    "Lib/site-packages/nvidia/*",
    "nvidia/*",
];
const LIBRARY_FOLDERS: [&str; 5] = ["lib64", "lib", "bin", "bin/x64", "bin/x86_64"];
/// A folder of CUDA's headers has one of these.
const MARKS: [&str; 4] = ["cuda_fp16.h", "crt/host_defines.h", "cuda/std/cstdint", "nv/target"];

/// One place where CUDA may be installed.
#[derive(Debug, PartialEq)]
pub(crate) enum Place {
    /// A folder of the dynamic loader's search path.
    Folder(PathBuf),
    Prefix(PathBuf),
    /// Whatever the dynamic loader finds by itself.
    System,
}

/// The most explicit come first.
pub(crate) fn places() -> Vec<Place> {
    places_in(&|name| env::var_os(name))
}

fn places_in(variable: &dyn Fn(&str) -> Option<OsString>) -> Vec<Place> {
    // A relative path would load code from wherever the program was started.
    let paths = |name: &str| {
        let value = variable(name).unwrap_or_default();
        Vec::from_iter(env::split_paths(&value).filter(|it| it.is_absolute()))
    };
    // Python lies in its prefix on Windows, and else one folder down.
    let prefixes_of = |program: &str| {
        let file = format!("{program}{}", env::consts::EXE_SUFFIX);
        let folder = paths("PATH").into_iter().find(|it| it.join(&file).is_file());
        let is_below = |it: &Path| it.ends_with("bin") || it.ends_with("Scripts");
        folder.map(|it| it.parent().filter(|_| is_below(&it)).unwrap_or(&it).to_owned())
    };
    let chosen =
        ["CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX", "VIRTUAL_ENV"].into_iter().flat_map(paths);
    let usual = ["/usr/local/cuda", "/opt/cuda"].map(PathBuf::from);
    let of_pip = (["python3", "python"].into_iter().filter_map(prefixes_of))
        .chain(paths("PYTHONPATH"))
        .chain(paths("HOME").into_iter().map(|home| home.join(".local")))
        .chain([PathBuf::from("/usr/local")]);
    let is_on_windows = cfg!(windows).then(Vec::new);
    let all =
        (is_on_windows.unwrap_or_else(|| paths("LD_LIBRARY_PATH")).into_iter().map(Place::Folder))
            .chain(chosen.chain(prefixes_of("nvcc")).chain(usual).map(Place::Prefix))
            .chain([Place::System])
            .chain(of_pip.map(Place::Prefix));
    all.fold(Vec::new(), |mut places, place| {
        if !places.contains(&place) {
            places.push(place);
        }
        places
    })
}

impl Place {
    pub fn path(&self) -> Option<&Path> {
        match self {
            Self::Folder(path) | Self::Prefix(path) => Some(path),
            Self::System => None,
        }
    }

    /// Returns the folders that hold a `lib` or an `include`.
    fn parts(&self) -> Vec<PathBuf> {
        let root = match self {
            Self::Prefix(prefix) => prefix,
            // pip puts each package beside the others, in a folder `nvidia`.
            Self::Folder(folder) => {
                match folder.ancestors().take(4).find(|it| it.ends_with("nvidia")) {
                    Some(packages) => packages.parent().unwrap_or(packages),
                    None => folder.parent().unwrap_or(folder),
                }
            }
            Self::System => return Vec::new(),
        };
        let root = glob::Pattern::escape(&root.to_string_lossy());
        let found = PARTS.iter().filter_map(|part| glob::glob(&format!("{root}/{part}")).ok());
        found.flatten().flatten().collect()
    }

    /// Returns what to give the dynamic loader for the libraries with these file names, in their order.
    pub fn libraries(&self, names: &[impl AsRef<Path>]) -> Vec<PathBuf> {
        let folders = match self {
            Self::System => return names.iter().map(|name| name.as_ref().to_owned()).collect(),
            Self::Folder(folder) => vec![folder.clone()],
            Self::Prefix(_) => self
                .parts()
                .iter()
                .flat_map(|part| LIBRARY_FOLDERS.map(|it| part.join(it)))
                .collect(),
        };
        let paths = names.iter().flat_map(|name| folders.iter().map(move |it| it.join(name)));
        paths.filter(|path| path.is_file()).collect()
    }

    /// Returns its folders of headers for this major version of CUDA.
    fn headers(&self, major: i32) -> Vec<PathBuf> {
        // CUDA 13 moved `cuda/std` and CUB into `cccl`.
        let folders = self
            .parts()
            .into_iter()
            .flat_map(|it| ["include", "include/cccl"].map(|name| it.join(name)));
        let mut folders =
            Vec::from_iter(folders.filter(|it| MARKS.iter().any(|mark| it.join(mark).is_file())));
        // pip can hold both: CUDA 13 in `cu13`, and CUDA 12 in a folder for each package.
        let other = if major >= 13 { "cuda_runtime cuda_cccl cuda_nvcc" } else { "cu13" };
        let is_of = |folder: &Path, name| {
            folder.ancestors().take(3).any(|it| it.ends_with(Path::new("nvidia").join(name)))
        };
        folders.retain(|folder| !other.split(' ').any(|name| is_of(folder, name)));
        let version = folders.iter().find_map(|it| std::fs::read_to_string(it.join("cuda.h")).ok());
        if version.is_some_and(|it| it.contains(&format!("#define CUDA_VERSION {major}"))) {
            folders
        } else {
            Vec::new()
        }
    }
}

/// The headers for a compiler that was found in `own`. Those beside it serve, unless only others are complete.
pub(crate) fn headers(major: i32, own: &Place, all: &[Place]) -> Vec<PathBuf> {
    let found = Vec::from_iter([own].into_iter().chain(all).map(|place| place.headers(major)));
    let marks = |folders: &&Vec<PathBuf>| {
        MARKS.iter().filter(|mark| folders.iter().any(|it| it.join(mark).is_file())).count()
    };
    found.iter().rev().max_by_key(marks).cloned().unwrap_or_default()
}

#[cfg(all(test, unix))]
mod tests {
    use std::fs;

    use super::*;

    const NAMES: [&str; 3] = ["libnvrtc.so.13", "libnvrtc.so.12", "nvrtc64_120_0.dll"];

    fn create(root: &Path, file: &str, text: &str) {
        fs::create_dir_all(root.join(file).parent().unwrap()).unwrap();
        fs::write(root.join(file), text).unwrap();
    }

    fn create_headers(root: &Path, folder: &str, major: i32) {
        create(root, &format!("{folder}/cuda_fp16.h"), "");
        create(root, &format!("{folder}/cuda.h"), &format!("#define CUDA_VERSION {major}040"));
    }

    #[test]
    fn each_layout_gives_its_library_and_its_headers() {
        let pip = "lib/python3.12/site-packages/nvidia";
        let layouts = [
            ("CUDA_HOME", "", 13, "lib64/libnvrtc.so.13".to_owned(), "include".to_owned()),
            ("CUDA_PATH", "", 12, "bin/nvrtc64_120_0.dll".into(), "include".into()),
            (
                "CONDA_PREFIX",
                "",
                12,
                "lib/libnvrtc.so.12".into(),
                "targets/sbsa-linux/include".into(),
            ),
            (
                "CONDA_PREFIX",
                "",
                12,
                "Library/bin/nvrtc64_120_0.dll".into(),
                "Library/include".into(),
            ),
            (
                "VIRTUAL_ENV",
                "",
                13,
                format!("{pip}/cu13/lib/libnvrtc.so.13"),
                format!("{pip}/cu13/include"),
            ),
            (
                "PATH",
                "bin",
                12,
                format!("{pip}/cuda_nvrtc/lib/libnvrtc.so.12"),
                format!("{pip}/cuda_runtime/include"),
            ),
            (
                "HOME",
                "",
                13,
                format!(".local/{pip}/cu13/lib/libnvrtc.so.13"),
                format!(".local/{pip}/cu13/include"),
            ),
            (
                "PYTHONPATH",
                "",
                13,
                "nvidia/cu13/lib/libnvrtc.so.13".into(),
                "nvidia/cu13/include".into(),
            ),
            (
                "LD_LIBRARY_PATH",
                "nvidia/cuda_nvrtc/lib",
                12,
                "nvidia/cuda_nvrtc/lib/libnvrtc.so.12".into(),
                "nvidia/cuda_runtime/include".into(),
            ),
        ];
        for (variable, below, major, library, include) in layouts {
            let folder = tempfile::Builder::new().prefix("odd [name]*").tempdir().unwrap();
            let root = folder.path();
            create(root, &library, "");
            create(root, "bin/python3", "");
            create_headers(root, &include, major);
            let mut places = places_in(&|name| (name == variable).then(|| root.join(below).into()));
            places.retain(|it| it.path().is_some_and(|it| it.starts_with(root)));
            assert_eq!(places[0].libraries(&NAMES), [root.join(&library)]);
            assert_eq!(headers(major, &places[0], &places), [root.join(include)], "{library}");
        }
    }

    #[test]
    fn headers_are_of_the_compilers_version_and_complete_if_any_are() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path();
        create_headers(root, "pip/nvidia/cu13/include", 13);
        create_headers(root, "pip/nvidia/cuda_runtime/include", 12);
        create_headers(root, "nvidia/toolkit/include", 13);
        let places = ["pip", "nvidia/toolkit"].map(|name| Place::Prefix(root.join(name)));
        let found = |major| headers(major, &places[0], &places);
        assert_eq!(found(13), [root.join("pip/nvidia/cu13/include")]);
        create(root, "nvidia/toolkit/include/cccl/cuda/std/cstdint", "");
        assert_eq!(
            found(13),
            ["nvidia/toolkit/include", "nvidia/toolkit/include/cccl"].map(|it| root.join(it))
        );
        assert_eq!(found(12), [root.join("pip/nvidia/cuda_runtime/include")]);
        assert_eq!(found(11), [] as [PathBuf; 0]);
    }

    #[test]
    fn a_relative_path_is_not_searched() {
        let places = places_in(&|_| Some(".".into()));
        assert!(places.iter().filter_map(Place::path).all(Path::is_absolute));
    }
}
