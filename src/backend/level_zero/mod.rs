mod ocloc;
mod spirv;
