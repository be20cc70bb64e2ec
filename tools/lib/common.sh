# shellcheck shell=bash
# What every script under tools needs.  Source it; do not run it.

checkout=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd -P)

note() {
	echo "${0##*/}: $*" >&2
}

die() {
	note "$@"
	exit 1
}

# Print the comment that opens the running script.
usage() {
	sed -n '2,/^[^#]/s/^# \{0,1\}//p' "$0"
}

# quietly COMMAND...: show the end of the command's output only if it fails.
quietly() {
	local output
	output=$("$@" 2>&1) && return
	tail -n 40 <<<"$output" >&2
	return 1
}

extension_version() {
	sed -n "s/^default_version = '\(.*\)'/\1/p" "$checkout/killidx.control"
}

# need_packages NAME...: install those of the Debian packages that are missing.
# Other systems are left to their owners.
need_packages() {
	local name missing=() apt=(env DEBIAN_FRONTEND=noninteractive apt-get)

	command -v apt-get >/dev/null || return 0
	for name; do
		[[ $(dpkg-query -W -f '${db:Status-Abbrev}' "$name" 2>/dev/null) == ?i* ]] ||
			missing+=("$name")
	done
	((${#missing[@]})) || return 0

	note "installing ${missing[*]}"
	((EUID == 0)) || apt=(sudo "${apt[@]}")
	# Scripts that run side by side take turns, since "update" does not wait.
	{
		flock 6
		quietly "${apt[@]}" update || note "the package lists may be out of date"
		quietly "${apt[@]}" -o DPkg::Lock::Timeout=300 install -y \
			--no-install-recommends "${missing[@]}" ||
			die "as root, run: apt-get install ${missing[*]}"
		flock --unlock 6
	} 6<"$checkout"
}

# Keep the user's own servers and settings out of reach of the clients.
forget_pg_environment() {
	local name
	for name in "${!PG@}"; do
		[[ $name == PG_TEST_* ]] || unset "$name"
	done
}
