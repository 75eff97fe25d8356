#!/usr/bin/env bash
# Runs a command with Chromium on the PATH, and installs Debian's if there is none.
#
#     scripts/with_chromium.sh pytest -m browser
set -euo pipefail
source "$(dirname "$0")/server_steps.sh"

command -v chromium >/dev/null || install_packages chromium
exec "$@"
