# Has Cargo compile and link against glibc 2.17, so that the program runs on systems from 2014 on.
# Source this on Linux, at the top of the checkout. It needs micromamba.

machine=$(uname -m)
platform=linux-${machine/x86_64/64}
compiler=$PWD/target/old-glibc/bin/$machine-conda-linux-gnu-gcc
[[ -e $compiler ]] || micromamba create -qy -p "$PWD/target/old-glibc" -c conda-forge "gcc_impl_$platform=12" "sysroot_$platform=2.17"
# The compiler would have the program look for libraries in its own folder.
sed -i 's/-rpath [^ }]*//' "$("$compiler" -print-file-name=specs)"
export "CC_${machine}_unknown_linux_gnu=$compiler" "CARGO_TARGET_${machine^^}_UNKNOWN_LINUX_GNU_LINKER=$compiler"
