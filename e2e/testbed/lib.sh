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

# Where the testbed's own Docker engine keeps its programs and data.
engine_dir=${TESTBED_DIR:-/var/lib/testbed}
base_image=berth.local/base:dev
node_image=berth.local/node:v$kubernetes_version

# offline: whether images must be built without a container registry, as they must on the testbed's
# own engine. BERTH_OFFLINE=1 or 0 decides otherwise.
offline() {
  if [[ -n ${BERTH_OFFLINE:-} ]]; then
    [[ $BERTH_OFFLINE == 1 ]]
  else
    [[ $(docker info --format '{{.DockerRootDir}}') == "$engine_dir/data" ]]
  fi
}

# fingerprint PATH...: a checksum of the pinned versions and of the files that an image is made from.
fingerprint() { find "$testbed/lib.sh" "$@" -type f | LC_ALL=C sort | while read -r file; do cat "$file"; done | cksum | tr ' ' -; }

# up_to_date TAG FINGERPRINT
up_to_date() { [[ $(docker image inspect --format '{{index .Config.Labels "berth.dev/inputs"}}' "$1" 2>/dev/null) == "$2" ]]; }

# build_image TAG FINGERPRINT DOCKER-BUILD-ARGUMENT...: quiet unless it fails.
build_image() {
  local tag=$1 inputs=$2 log
  shift 2
  if offline; then
    local -x DOCKER_BUILDKIT=0
    set -- --network none "$@"
  fi
  say "building $tag"
  log=$(docker build --force-rm -t "$tag" --label "berth.dev/inputs=$inputs" "$@" 2>&1) || die "$log"
}

# bootstrap VARIANT PACKAGES DIR
bootstrap() {
  have mmdebstrap || apt_install mmdebstrap
  mkdir "$3"
  mmdebstrap --quiet --variant="$1" --include="$2" bookworm "$3/rootfs.tar"
}

# import_debian VARIANT PACKAGES TAG
import_debian() {
  local name
  name=debian-$1-$(cksum <<<"$2" | cut -d' ' -f1)
  cached "$name" bootstrap "$1" "$2"
  docker import "$cache/$name/rootfs.tar" "$3" >/dev/null
}
