# shellcheck shell=bash
# What every step starts with: the functions of ./dev, the checkout as the directory, and ccache.
source "$(dirname "${BASH_SOURCE[0]}")/../dev"

need_packages "${build_packages[@]}" ccache git
export CMAKE_C_COMPILER_LAUNCHER=ccache CMAKE_CXX_COMPILER_LAUNCHER=ccache
# Relative paths, so that a copy of the checkout reuses its objects.
export CCACHE_BASEDIR=$PWD CCACHE_NOHASHDIR=1

# The project's files that match these patterns, new ones included.
project_files() { git ls-files --cached --others --exclude-standard -- "$@"; }

# Runs a command on each line of the input, on all cores. Fails at the end if any run failed.
on_each() { xargs -r -d '\n' -n 1 -P "$CMAKE_BUILD_PARALLEL_LEVEL" "$@"; }
