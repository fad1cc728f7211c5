#!/usr/bin/env bash
# Runs a command against a deployed Fix It. See docs/running/runbook.md.
set -euo pipefail

if (($# < 2)) || [[ $1 == -* ]]; then
  cat >&2 <<'USAGE'
usage: infra/operate.sh RESOURCE_GROUP COMMAND...

Runs the command, such as `fixit status` or `bash`, with the deployed app's settings.
The database's firewall admits your address until the command ends.
USAGE
  exit 2
fi
root=$(cd "$(dirname "$0")/.." && pwd) group=$1
shift
source "$root/infra/steps/common.sh"
source "$root/infra/steps/firewall.sh"

# Secrets arrive as references to the vault, which is enough to tell that a channel is on.
export_settings() {
  local settings name value
  settings=$(az functionapp config appsettings list --resource-group "$group" --name "$app" \
    --query "[].[name, value]" --output tsv)
  # This shell's own may be for another Fix It, and a `FixitStorage` would outrank the app's.
  for name in $(compgen -e | grep -i '^fixit\(_\|storage\)'); do unset "$name"; done
  while IFS=$'\t' read -r name value; do
    case $name in
      FIXIT_AUTH) ;; # It is about the app's callers.
      FIXIT_* | FixitStorage*ServiceUri) export "$name=$value" ;;
    esac
  done <<<"$settings"
}

# Only the firewall is waited for. The command may be meant for a database that is down.
pass_firewall() { try_database check >&2 || [[ $said != *"IP address"* ]]; }

require_tools
find_app
export_settings
trap close_own_rule EXIT
close_expired_rules
retry pass_firewall
"$@"
