# Sourced by the scripts that compare a real model with transformers. Reads their options, and sets
# $programs and $python.
# shellcheck shell=bash
caller=$PWD
# shellcheck source=tools/scripts/setup/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

requirements=tools/scripts/setup/lm-eval-requirements.txt

usage() {
  cat <<END
Usage: tools/scripts/${0##*/} [--programs DIR] [--python PROGRAM]
  --programs DIR    the folder with the calrt programs; by default they are built in build/
  --python PROGRAM  a Python that has what $requirements lists;
                    by default that is installed once in build/lm-eval, which takes several GB
END
}

programs='' python=''
while (($#)); do
  case $1:${2+given} in
    -h:* | --help:*) usage && exit ;;
    --programs:given) programs=$(cd "$caller" && realpath "$2") ;;
    --python:given) python=$(cd "$caller" && realpath --no-symlinks "$(command -v "$2" || echo "$2")") ;;
    *) usage >&2 && exit 2 ;;
  esac
  shift 2
done

if [[ ! $programs ]]; then
  install_package_lists build
  build_preset release --target calrt-bench calrt-serve calrt-pack
  programs=build/bin
fi
if [[ ! $python ]]; then
  install_python_environment "$requirements" build/lm-eval
  python=build/lm-eval/bin/python
fi
