# shellcheck shell=bash
# Obtains PostgreSQL installations and keeps them in a cache that all checkouts
# share.  Nothing is ever installed into them.  Source common.sh first.

if ((EUID == 0)); then
	cache=${KILLIDX_CACHE:-/var/cache/killidx}
else
	cache=${KILLIDX_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/killidx}
fi
cache=$(realpath -m "$cache")
apt_options=()

# The server's headers include ICU's.
need_build_tools() {
	need_packages gcc libc6-dev make perl libicu-dev
}

# Does this pg_config belong to a supported server that can build extensions?
is_complete_server() {
	local version
	version=$("$1" --version 2>/dev/null) || return
	[[ $version =~ ^PostgreSQL\ 1[5-9] && -x $("$1" --bindir)/postgres &&
		-f $("$1" --pgxs) && -f $("$1" --includedir-server)/postgres.h ]]
}

has_assertions() {
	grep -q '^#define USE_ASSERT_CHECKING' "$("$1" --includedir-server)/pg_config.h"
}

# cached NAME FETCH ARG...: print NAME's folder in the cache, having first run
# FETCH FOLDER ARG... unless an earlier run finished.
cached() {
	local folder=$cache/servers/$1 fetch=$2
	shift 2
	mkdir -p "$cache/servers"
	(
		flock 9
		[[ -e $folder/.complete ]] && exit
		rm -rf "$folder" "$folder.tmp"
		mkdir "$folder.tmp"
		cd "$folder.tmp" || exit
		"$fetch" "$folder" "$@" >&2 9>&- || exit
		touch "$folder/.complete"
		rm -rf "$folder.tmp"
	) 9>"$folder.lock" && echo "$folder"
}

# apt-get with package lists of its own in the current folder, which needs no
# privileges and leaves the system's lists alone.
private_apt() {
	mkdir -p lists/partial
	quietly apt-get -o Dir::State::Lists="$PWD/lists" -o Dir::Cache="$PWD" \
		-o APT::Sandbox::User="$(id -un)" "${apt_options[@]}" "$@"
}

# use_suites deb|deb-src SUITE...: make private_apt see only these suites of the
# archive that the system uses, and no installed package.
use_suites() {
	local kind=$1 mirror suite
	shift

	private_apt update || note "some package lists could not be read"
	# shellcheck disable=SC2016
	mirror=$(apt-get -o Dir::State::Lists="$PWD/lists" indextargets \
		--format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
	[[ $mirror ]] || die "apt's sources name no Debian archive"
	for suite; do
		echo "$kind [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg]" \
			"$mirror $suite main"
	done >sources.list
	: >status
	apt_options=(-o Dir::Etc::SourceList="$PWD/sources.list"
		-o Dir::Etc::SourceParts=/dev/null -o Dir::State::status="$PWD/status")
	private_apt update
}

# unpack FOLDER DEB...
unpack() {
	local deb
	for deb in "${@:2}"; do
		dpkg-deb --extract "$deb" "$1" || return
	done
}

# unpack_server FOLDER MAJOR [PACKAGE]...
# Installing Debian's server package would create a cluster or restart the
# existing ones, so it is only unpacked.  Sets "libraries" to what it needs.
unpack_server() {
	local folder=$1 major=$2 deb

	note "unpacking Debian's PostgreSQL $major"
	private_apt download postgresql-{,client-,server-dev-}"$major" "${@:3}" &&
		unpack "$folder" ./*.deb || return
	mapfile -t libraries < <(
		for deb in postgresql-{,client-}"$major"[_-]*.deb; do
			dpkg-deb --field "$deb" Depends
		done | grep -oP '(^|, )\Klib[^ ,]+' | sort -u
	)
}

fetch_debian() {
	local libraries

	private_apt update || note "some package lists could not be read"
	unpack_server "$1" 15 && need_packages tzdata "${libraries[@]}"
}

# use_runtime FOLDER FILE...: make programs and libraries load the libraries that
# are unpacked in FOLDER, the C library included.
use_runtime() {
	local libdir file loader
	libdir=$1/usr/lib/$(gcc -print-multiarch)
	loader=$(echo "$libdir"/ld-linux*)

	for file in "${@:2}"; do
		patchelf --print-needed "$file" &>/dev/null || continue
		patchelf --force-rpath --set-rpath "$libdir" "$file" || return
		[[ $file == *.so ]] || patchelf --set-interpreter "$loader" "$file" || return
	done
}

# Debian builds its newest server only for "sid", whose C library and compiler
# are newer than the system's.  It gets a private copy of the libraries, and its
# PGXS and headers lose what only the newer ones know.
fetch_unstable() {
	local folder=$1 major=$2 libraries version
	local prefix=$folder/usr/lib/postgresql/$major

	command -v apt-get >/dev/null ||
		die "PostgreSQL $major comes from Debian's archive, which takes apt-get:" \
			"give the path of your own pg_config instead"
	need_packages debian-archive-keyring patchelf tzdata
	use_suites deb sid experimental &&
		unpack_server "$folder" "$major" "postgresql-$major-jit" || return
	version=$(dpkg-deb --field postgresql-"$major"_*.deb Version)
	mkdir -p archives/partial
	private_apt install --yes --download-only --no-install-recommends \
		"${libraries[@]/#libpq5/libpq5=$version}" &&
		unpack "$folder/runtime" archives/*.deb &&
		use_runtime "$folder/runtime" "$prefix"/bin/* "$prefix"/lib/*.so \
			"$prefix"/lib/pgxs/src/test/{regress,isolation}/* || return
	sed -i 's/ -Wmissing-variable-declarations//' "$prefix/lib/pgxs/src/Makefile.global"
	sed -i -E -e '/^#define HAVE_TYPEOF_UNQUAL /d' -e 's/(HAVE_DECL_STRLC..) 1/\1 0/' \
		"$folder/usr/include/postgresql/$major/server/pg_config.h"
}

fetch_conda() {
	local folder=$1 major=$2

	command -v micromamba >/dev/null ||
		die "PostgreSQL $major comes from conda-forge: install micromamba," \
			"or give the path of your own pg_config"
	note "fetching PostgreSQL $major from conda-forge"
	quietly micromamba create --yes --prefix "$folder" --override-channels \
		--channel conda-forge "postgresql=$major"
}

# Unpack Debian's source of a major version into the current folder.
fetch_source() {
	local major=$1 suite=sid

	((major != 15)) || suite=bookworm
	use_suites deb-src $suite &&
		private_apt source --download-only "postgresql-$major" &&
		tar -xf postgresql-*.orig.tar.bz2 --strip-components=1
}

build_with_assertions() {
	local folder=$1 major=$2 module

	need_packages bison bzip2 flex libicu-dev pkgconf zlib1g-dev
	note "building PostgreSQL $major with assertions; this takes some minutes"
	fetch_source "$major" &&
		quietly ./configure --prefix="$folder" --enable-cassert --enable-debug \
			--with-icu --without-readline CFLAGS=-O1 &&
		quietly make -j"$(nproc)" &&
		quietly make install || return
	for module in amcheck citext intarray pageinspect pg_buffercache \
		pg_freespacemap pg_prewarm pg_visibility pg_walinspect; do
		quietly make -C "contrib/$module" install || return
	done
}

# find_server SERVER: print the path of its pg_config, obtaining it if need be.
find_server() {
	local folder debian=usr/lib/postgresql/15/bin/pg_config

	case $1 in
	default)
		if is_complete_server pg_config; then
			echo "$(pg_config --bindir)/pg_config"
		else
			find_server 15
		fi
		;;
	newest)
		find_server 18 || find_server default
		;;
	15)
		is_complete_server "/$debian" || folder=$(cached 15 fetch_debian) || return
		echo "${folder-}/$debian"
		;;
	16 | 17 | 18)
		folder=$(cached "$1" fetch_conda "$1") && echo "$folder/bin/pg_config"
		;;
	19)
		is_complete_server "/${debian/15/19}" || folder=$(cached 19 fetch_unstable 19) || return
		echo "${folder-}/${debian/15/19}"
		;;
	15-assert | 18-assert | 18-asan)
		folder=$(cached "${1%-*}-assert" build_with_assertions "${1%-*}") &&
			echo "$folder/bin/pg_config"
		;;
	*/*)
		is_complete_server "$1" ||
			die "$1 is not the pg_config of a PostgreSQL 15 to 19 server" \
				"with its development files"
		echo "$("$1" --bindir)/pg_config"
		;;
	*)
		die "unknown server \"$1\"; see tools/with-server --help"
		;;
	esac
}

# conda writes the prefix into the programs, so only it can copy them.  Its PGXS
# describes the newer compiler and older C library that it was built with.
clone_conda_server() {
	local prefix=$1 copy=$2

	quietly micromamba create --yes --always-copy --clone "$prefix" --prefix "$copy"
	sed -i -e 's/^CC = .*/CC = gcc/' -e 's/ -Wmissing-variable-declarations//' \
		"$copy/lib/pgxs/src/Makefile.global"
	echo '#include <locale.h>' >"$copy/include/server/xlocale.h"
}

# copy_server PG_CONFIG FOLDER: copy an installation, less any killidx in it, to
# where it would be if FOLDER were the root.  PostgreSQL finds its files relative
# to its programs, so the copy stands alone.
copy_server() {
	local pg_config=$1 folder=$2 prefix=${1%/bin/pg_config} part path
	local copy=$folder$pg_config

	rm -rf "$folder"
	if [[ -d $prefix/conda-meta ]]; then
		clone_conda_server "$prefix" "$folder$prefix"
	else
		for part in bindir pkglibdir sharedir includedir-server; do
			path=$("$pg_config" "--$part")
			mkdir -p "$folder$path"
			cp -R --preserve=timestamps --reflink=auto "$path/." "$folder$path"
		done
	fi
	for part in pkglibdir sharedir includedir-server pgxs; do
		[[ $("$copy" "--$part") == "$folder"/* ]] ||
			die "the installation of $pg_config cannot be relocated"
	done
	rm -rf "$("$copy" --pkglibdir)"/{,bitcode/}killidx* \
		"$("$copy" --sharedir)"/extension/killidx*
}
