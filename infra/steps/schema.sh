# shellcheck shell=bash
# The schema, and the users of the app and of whoever deploys.
#
# A server has one administrator, and only it can add the first user. So a caller whom the database
# refuses borrows that role, makes a user of its own, and gives the role back. Meanwhile a tag on
# the group names the real administrator, so that the next run gives it back if this one is killed.

has_borrowed=false

prepare_database() {
  local identity
  identity=$(output identityClientId)
  FIXIT_DATABASE_URL=$(output databaseUrl)
  export FIXIT_DATABASE_URL
  retry as_deployer upgrade
  retry as_deployer grant "$identity"
}

as_deployer() {
  try_database "$@" && return
  [[ $said =~ refused\ the\ login|permission ]] || return 1
  borrow_admin || return
  retry try_database grant "$DEPLOY_CALLER_ID" --deployer ||
    fail "the database refuses you, and you could not be given a user in it."
  return_admin || fail "the database's administrator was not put back. Run this again."
  try_database "$@"
}

set_admin() { # ID NAME
  az sql server ad-admin update --resource-group "$group" --server "$app" \
    --object-id "$1" --display-name "$2" --output none
}

borrow_admin() {
  local lender
  lender=$(tag fixitSqlAdmin) || return
  if [[ -z $lender ]]; then
    lender=$(az sql server ad-admin list --resource-group "$group" --server "$app" \
      --query "join(' ', [[0].sid, [0].login])" --output tsv) || return
    set_tag fixitSqlAdmin "$lender" || return
  fi
  echo "Borrowing the administrator's role from ${lender#* }, to make a user for you." >&2
  has_borrowed=true
  set_admin "$DEPLOY_CALLER_ID" "$DEPLOY_CALLER_NAME"
}

return_admin() {
  local lender
  lender=$(tag fixitSqlAdmin) || return
  if [[ -n $lender ]]; then
    [[ -n ${app:-} ]] || find_app
    retry set_admin "${lender%% *}" "${lender#* }" || return
    az group update --name "$group" --remove tags.fixitSqlAdmin --output none || return
  fi
  has_borrowed=false
}
