#!/bin/sh
# Installs the database servers and the other programs that the tests run, if they are missing.
set -eu

# has_any_program NAME... succeeds if at least one NAME is installed.
has_any_program() {
	for program; do
		command -v "$program" >/dev/null 2>&1 && return 0
	done
	return 1
}

missing=
has_any_program "${SYNCD_TEST_MYSQLD:-mariadbd}" /usr/sbin/mariadbd mysqld /usr/sbin/mysqld ||
	missing="$missing mariadb-server"
has_any_program /usr/lib/postgresql/*/bin/initdb initdb || missing="$missing postgresql"
has_any_program pgbouncer /usr/sbin/pgbouncer || missing="$missing pgbouncer"
browser_package=chromium
! grep -qsx ID=debian /etc/os-release || browser_package=chromium-headless-shell
has_any_program chromium-headless-shell chromium chromium-browser || missing="$missing $browser_package"
[ "$(uname)" != Linux ] || has_any_program systemd-analyze || missing="$missing systemd"
[ -n "$missing" ] || exit 0

sudo=
[ "$(id -u)" -eq 0 ] || sudo=sudo
if ! has_any_program apt-get || { [ -n "$sudo" ] && ! sudo -n true 2>/dev/null; }; then
	cat >&2 <<HELP
The tests need these programs:$missing. Install them, then try again:
  Debian, Ubuntu   sudo apt-get install$missing
  Fedora           sudo dnf install mariadb-server postgresql-server pgbouncer chromium
  macOS            brew install mariadb postgresql pgbouncer
Or run "go test ./...", which skips the tests that need one of them.
HELP
	exit 1
fi

echo "Installing$missing with apt-get, for the tests." >&2
$sudo apt-get update -qq
# shellcheck disable=SC2086 # one word for each package
$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing
