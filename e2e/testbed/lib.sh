# shellcheck shell=bash
# Pinned versions and the download cache that the testbed's scripts share. Source it.

kubernetes_version=1.34.3
etcd_version=v3.6.17
cache=${XDG_CACHE_HOME:-$HOME/.cache}/berth
testbed=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)

# Standard output is kept for a script's result.
say() { echo "${0##*/}: $*" >&2; }
die() { say "$@"; exit 1; }
have() { command -v "$1" >/dev/null; }

# cached NAME COMMAND...: runs `COMMAND... $cache/NAME` unless an earlier run finished it. Call it as
# a plain statement: under `if`, `||` or `$(...)`, bash would carry on after a failure in COMMAND.
cached() {
  local dir=$cache/$1
  shift
  [[ ! -e $dir/.done ]] || return 0
  mkdir -p "$cache"
  (
    if have flock; then flock 9; fi
    [[ ! -e $dir/.done ]] || exit 0
    say "preparing $dir"
    rm -rf "$dir"
    "$@" "$dir" >&2 9>&-
    touch "$dir/.done"
  ) 9>"$dir.lock"
}

need_micromamba() {
  have micromamba || die "micromamba is missing: without a container registry, programs come from conda-forge"
}

# conda_install ARGUMENT... DIR
conda_install() {
  need_micromamba
  micromamba create -y -q -p "${!#}" --override-channels -c conda-forge "${@:1:$#-1}"
}

apt_install() {
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@" >/dev/null
}

# conda-forge's etcd is too old for this Kubernetes, so it is built from its Go module.
build_etcd() (
  mkdir -p "$1/src"
  cd "$1/src"
  export GOWORK=off CGO_ENABLED=0
  go mod init etcd 2>/dev/null
  go get -tool "go.etcd.io/etcd/server/v3@$etcd_version" 2>get.log || { cat get.log; exit 1; }
  go build -o ../bin/etcd go.etcd.io/etcd/server/v3
)

# Fills $kubernetes_bin and $etcd_bin, for both envtest and the node image.
kubernetes_bin=$cache/kubernetes-$kubernetes_version/bin
etcd_bin=$cache/etcd-$etcd_version/bin
fetch_control_plane() {
  cached "kubernetes-$kubernetes_version" conda_install "kubernetes-"{server,node,client}"=$kubernetes_version" coredns
  cached "etcd-$etcd_version" build_etcd
}
