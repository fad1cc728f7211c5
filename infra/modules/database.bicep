metadata description = 'Azure SQL with Entra-only sign-in. `fixit db grant` adds the app\'s user afterwards.'

@description('The server\'s name.')
param name string

@description('Its region.')
param location string

@description('The database\'s service objective.')
param sku string

@description('Whether an earlier deployment made the server.')
param serverExists bool

@description('The name under which the administrator is shown.')
param adminName string

@description('The object id of a user or group, or the client id of an application. Empty keeps the administrator.')
param adminId string

@description('What the administrator is.')
@allowed(['User', 'Group', 'Application'])
param adminType string

@description('The subnet that the firewall admits. Empty admits every address inside Azure.')
param subnetId string

@description('How many days back the database can be restored.')
param backupDays int

var admin = {
  administratorType: 'ActiveDirectory'
  login: adminName
  sid: adminId
  tenantId: tenant().tenantId
}

// `administrators` is for creation only. Azure ignores or refuses it on a server that exists.
resource newServer 'Microsoft.Sql/servers@2023-08-01-preview' = if (!serverExists) {
  name: name
  location: location
  properties: {
    minimalTlsVersion: '1.2'
    publicNetworkAccess: 'Enabled' // A service endpoint needs this. The firewall decides who gets in.
    administrators: { ...admin, azureADOnlyAuthentication: true, principalType: adminType }
  }
}

resource server 'Microsoft.Sql/servers@2023-08-01-preview' existing = {
  name: name
}

resource changedAdmin 'Microsoft.Sql/servers/administrators@2023-08-01-preview' = if (serverExists && !empty(adminId)) {
  parent: server
  name: 'ActiveDirectory'
  properties: admin
}

resource fromApp 'Microsoft.Sql/servers/virtualNetworkRules@2023-08-01-preview' = if (!empty(subnetId)) {
  parent: server
  name: 'app'
  dependsOn: [newServer, changedAdmin]
  properties: { virtualNetworkSubnetId: subnetId }
}

// This range means "from inside Azure". A template can't delete a rule, so deploy.sh does that.
resource fromAzure 'Microsoft.Sql/servers/firewallRules@2023-08-01-preview' = if (empty(subnetId)) {
  parent: server
  name: 'AllowAllWindowsAzureIps'
  dependsOn: [newServer, changedAdmin]
  properties: { startIpAddress: '0.0.0.0', endIpAddress: '0.0.0.0' }
}

resource database 'Microsoft.Sql/servers/databases@2023-08-01-preview' = {
  parent: server
  name: 'fixit'
  dependsOn: [newServer, changedAdmin]
  location: location
  sku: { name: sku }
  properties: startsWith(sku, 'GP_S_') ? { autoPauseDelay: 60 } : {}

  resource backups 'backupShortTermRetentionPolicies' = {
    name: 'default'
    properties: { retentionDays: backupDays }
  }
}

// Reading the host name from the server would fail while a new one is still being made.
output url string = 'mssql+pyodbc://${name}${environment().suffixes.sqlServerHostname}/${database.name}?driver=ODBC+Driver+18+for+SQL+Server'
