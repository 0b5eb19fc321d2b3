#!/usr/bin/env bash
# Runs the benchmarks that docs/reference/benchmarks.md shows for one device, and saves their output in
# benches/results/. `python3 scripts/report` then fills that page's tables and draws its charts.
#
# Usage: scripts/measure.sh DEVICE [bundled]
#   DEVICE   cuda:N, opencl:N or cpu
#   bundled  run the programs that scripts/bundle.sh built, for a machine that has no Rust
# FOLDER, if set, names the folder there: cpu16 for the machine of 16 cores.
set -euo pipefail
cd "$(dirname "$0")/.."
export NDEXPR_DEVICE=${1:?usage: measure.sh DEVICE [bundled]}
way=${2:-cargo} folder=benches/results/${FOLDER:-${1%:*}}
mkdir -p "$folder"

save() {
    if [[ $way == bundled ]]; then bundle/run "$@"; else cargo bench --quiet --bench "$1" -- "${@:2}"; fi |
        tee "$folder/${name:-$1}.txt"
}

# Needs the package in `python3`, as `pip install ./python` leaves it.
save_python() {
    python3 python/benches/programs.py "${@:2}" | tee "$folder/$1.txt"
}

updates=(axpy scal copy triad)
all=("${updates[@]}" dot asum nrm2 gemv cvectors cgemm zgemm {s,d}gemm:{irregular,wide,squares})
case $1 in
cuda*)
    save blas "${all[@]}" bf16:{irregular,wide,squares} {f16,split,tf32}:squares unseen epilogue
    for bench in fused short_axes transfers kernels latency growth decoding ordering stencils windows tables fft solvers; do save "$bench"; done
    name=small save programs --small
    name=rust_beside_python save programs standard --no-peers
    save_python python
    save_python python_small --small
    ;;
opencl*)
    save blas "${updates[@]}" sgemm:{irregular,wide,squares}
    save fused --no-peers
    save transfers
    ;;
*)
    save blas "${all[@]}"
    for bench in fused layouts short_axes kernels growth ordering stencils windows products fft solvers; do save "$bench"; done
    name=small save programs --small
    save_python python
    ;;
esac
save views
save programs
