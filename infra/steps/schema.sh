# shellcheck shell=bash
# The schema, and the users of the app and of whoever deploys.
#
# A server has one administrator, and only it can add the first user. So a caller whom the database
# refuses borrows that role, makes a user of its own, and gives the role back. Meanwhile a tag on
# the group names the real administrator, so that the next run gives it back if this one is killed.

lender='' # The real administrator's id and name, until the role is back with them.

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
  retry make_own_user || fail "the database refuses you, and you could not be given a user in it."
  return_admin || fail "the database's administrator was not put back. Run this again."
  try_database "$@"
}

set_admin() { # ID NAME
  az sql server ad-admin update --resource-group "$group" --server "$app" \
    --object-id "$1" --display-name "$2" --output none
}

# The tag is read before and after, since a run that borrows or returns meanwhile would otherwise
# be taken for the real administrator.
real_admin() {
  local before current after
  before=$(tag fixitSqlAdmin) || return
  current=$(az sql server ad-admin list --resource-group "$group" --server "$app" \
    --query "join(' ', [[0].sid, [0].login])" --output tsv) || return
  after=$(tag fixitSqlAdmin) || return
  echo "${before:-${after:-$current}}"
}

# Each try borrows again, since another run may have given the role back.
make_own_user() {
  [[ -n $lender ]] || lender=$(real_admin) || return
  echo "Borrowing the administrator's role from ${lender#* }, to make a user for you." >&2
  set_tag fixitSqlAdmin "$lender" && set_admin "$DEPLOY_CALLER_ID" "$DEPLOY_CALLER_NAME" &&
    try_database grant "$DEPLOY_CALLER_ID" --deployer
}

return_admin() {
  local tagged
  [[ -n $lender ]] || return 0
  [[ -n ${app:-} ]] || find_app
  retry set_admin "${lender%% *}" "${lender#* }" || return
  lender=
  tagged=$(tag fixitSqlAdmin) || return
  [[ -z $tagged ]] || az group update --name "$group" --remove tags.fixitSqlAdmin --output none
}
