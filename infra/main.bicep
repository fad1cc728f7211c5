metadata description = 'Fix It: a function app, its queues and its database. See docs/deploy.md.'

@description('Starts every resource\'s name. Lower-case letters and digits.')
@minLength(3)
@maxLength(9)
param prefix string = 'fixit'

@description('The region of everything but the second storage account.')
param location string = resourceGroup().location

@description('A region for a second storage account, which takes submits while the first is down. Empty for none.')
param secondaryLocation string = ''

@description('Storage redundancy. A region without availability zones needs Standard_LRS.')
@allowed(['Standard_LRS', 'Standard_ZRS'])
param storageSku string = 'Standard_ZRS'

@description('Task queues in each account. One takes about 2,000 messages a second.')
@minValue(1)
@maxValue(32)
param queueCount int = 1

@description('The database\'s service objective, such as S0, S3, GP_Gen5_4, HS_Gen5_32, or GP_S_Gen5_1 for serverless.')
@minLength(2)
param sqlSku string = 'S0'

@description('The name under which the database\'s Entra administrator is shown.')
@minLength(1)
param sqlAdminName string

@description('The administrator\'s id: the object id of a user or group, the client id of an application.')
@minLength(36)
@maxLength(36)
param sqlAdminId string

@description('What the administrator is.')
@allowed(['User', 'Group', 'Application'])
param sqlAdminType string = 'User'

@description('FC1 is Flex Consumption. The others are Dedicated plans with autoscale rules. An app cannot move between the two.')
@allowed(['FC1', 'P0v3', 'P1v3', 'P2v3', 'P3v3'])
param planSku string = 'FC1'

@description('Messages of one queue that an instance works on at once, and the backlog that calls for one more instance.')
@minValue(1)
@maxValue(1000)
param messagesPerInstance int = 64

@description('The most instances: on Flex for HTTP and for each queue function, on Dedicated for the plan (30 at most).')
@minValue(1)
@maxValue(1000)
param maximumInstances int = 5

@description('Flex: HTTP instances kept warm, on top of maximumInstances. Dedicated: the plan\'s fewest instances, at least 1.')
@minValue(0)
param alwaysReadyHttp int = 0

@description('Flex: instances kept warm for each task queue of the first account, on top of maximumInstances.')
@minValue(0)
param alwaysReadyWorkers int = 0

@description('Flex: requests that an HTTP instance takes at once. Each may hold a 25 MB photo in memory.')
@minValue(1)
@maxValue(1000)
param httpConcurrency int = 16

@description('The app registration\'s client id, for Entra sign-in. Empty for function keys, which serve the API but not the pages.')
param authClientId string = ''

@description('Client ids of the other applications whose Entra tokens the API accepts.')
param apiClientIds array = []

@description('Where alerts are mailed. If empty, they show in the portal only.')
param alertEmail string = ''

@description('The sender of email notices. Empty turns email off.')
param mailFrom string = ''

@description('The SMTP URL, with its password. Empty keeps the one that is in the vault.')
@secure()
param smtpUrl string = ''

@description('The Twilio account for SMS notices. Empty turns SMS off.')
param twilioAccountSid string = ''

@description('Twilio\'s auth token. Empty keeps the one that is in the vault.')
@secure()
param twilioAuthToken string = ''

@description('The sender of SMS notices.')
param smsFrom string = ''

var suffix = uniqueString(resourceGroup().id)
var name = '${prefix}-${suffix}'
var isFlex = planSku == 'FC1'
var hasSecondary = !empty(secondaryLocation)
var channels = concat(empty(mailFrom) ? [] : ['email'], empty(twilioAccountSid) ? [] : ['sms'])

// '', '-1', '-2', ...: what follows `fixits` in a task queue's name.
var taskQueueEndings = map(range(0, queueCount), number => number == 0 ? '' : '-${number}')
// `fixit jobs --json` writes this file from the jobs' declarations.
var otherQueues = filter(items(loadJsonContent('queues.json')), queue => queue.key != 'fixits')
var workQueues = concat(map(taskQueueEndings, ending => 'fixits${ending}'), map(otherQueues, queue => queue.key))
var accounts = concat(
  [{ name: '${prefix}w1${suffix}', location: location }],
  hasSecondary ? [{ name: '${prefix}w2${suffix}', location: secondaryLocation }] : []
)

resource identity 'Microsoft.ManagedIdentity/userAssignedIdentities@2023-01-31' = {
  name: name
  location: location
}

module hostStorage 'modules/storage.bicep' = {
  name: 'host-storage'
  params: {
    name: '${prefix}h${suffix}'
    location: location
    sku: storageSku
    containers: ['packages']
    queues: []
    principalId: identity.properties.principalId
    roles: ['Storage Blob Data Owner', 'Storage Table Data Contributor']
  }
}

// Contributor is the least that serves: the host updates messages and writes poison copies, and
// the app lists queues and makes a missing queue or container again.
module workStorage 'modules/storage.bicep' = [
  for account in accounts: {
    name: 'storage-${account.name}'
    params: {
      name: account.name
      location: account.location
      sku: storageSku
      containers: ['erasures', 'journal', 'photos', 'poison', 'receipts', 'sightings', 'status']
      queues: concat(workQueues, map(workQueues, queue => '${queue}-poison'))
      principalId: identity.properties.principalId
      roles: ['Storage Blob Data Contributor', 'Storage Queue Data Contributor']
    }
  }
]

module database 'modules/database.bicep' = {
  name: 'database'
  params: {
    name: name
    location: location
    sku: sqlSku
    adminName: sqlAdminName
    adminId: sqlAdminId
    adminType: sqlAdminType
  }
}

module insights 'modules/insights.bicep' = {
  name: 'insights'
  params: {
    name: name
    location: location
    principalId: identity.properties.principalId
  }
}

module alerts 'modules/alerts.bicep' = {
  name: 'alerts'
  params: {
    name: name
    location: location
    insightsId: insights.outputs.id
    email: alertEmail
  }
}

module vault 'modules/vault.bicep' = if (!empty(channels)) {
  name: 'vault'
  params: {
    name: name
    location: location
    principalId: identity.properties.principalId
    smtpUrl: smtpUrl
    twilioAuthToken: twilioAuthToken
  }
}

var clientId = identity.properties.clientId

// The host takes at most 32 messages a fetch, and runs batchSize + newBatchThreshold at once.
var batchSize = min(messagesPerInstance, 32)

var coreSettings = {
  AZURE_CLIENT_ID: clientId
  APPLICATIONINSIGHTS_CONNECTION_STRING: insights.outputs.connectionString
  APPLICATIONINSIGHTS_AUTHENTICATION_STRING: 'ClientId=${clientId};Authorization=AAD'
  AzureWebJobsStorage__blobServiceUri: hostStorage.outputs.endpoints.blob
  AzureWebJobsStorage__tableServiceUri: hostStorage.outputs.endpoints.table
  AzureWebJobsStorage__credential: 'managedidentity'
  AzureWebJobsStorage__clientId: clientId
  AzureFunctionsJobHost__extensions__queues__batchSize: string(batchSize)
  AzureFunctionsJobHost__extensions__queues__newBatchThreshold: string(messagesPerInstance - batchSize)
  FixitStorage__blobServiceUri: workStorage[0].outputs.endpoints.blob
  FixitStorage__queueServiceUri: workStorage[0].outputs.endpoints.queue
  FixitStorage__credential: 'managedidentity'
  FixitStorage__clientId: clientId
  FIXIT_QUEUE_COUNT: string(queueCount)
  FIXIT_DATABASE_URL: database.outputs.url
  FIXIT_AUTH: empty(authClientId) ? 'key' : 'entra'
}
var secondarySettings = hasSecondary
  ? {
      FixitStorageSecondary__blobServiceUri: workStorage[length(accounts) - 1].outputs.endpoints.blob
      FixitStorageSecondary__queueServiceUri: workStorage[length(accounts) - 1].outputs.endpoints.queue
      FixitStorageSecondary__credential: 'managedidentity'
      FixitStorageSecondary__clientId: clientId
    }
  : {}
var emailSettings = contains(channels, 'email')
  ? {
      FIXIT_SMTP_URL: '@Microsoft.KeyVault(VaultName=${name};SecretName=smtp-url)'
      FIXIT_MAIL_FROM: mailFrom
    }
  : {}
var smsSettings = contains(channels, 'sms')
  ? {
      FIXIT_TWILIO_ACCOUNT_SID: twilioAccountSid
      FIXIT_TWILIO_AUTH_TOKEN: '@Microsoft.KeyVault(VaultName=${name};SecretName=twilio-auth-token)'
      FIXIT_SMS_FROM: smsFrom
    }
  : {}

var alwaysReady = concat(
  [{ name: 'http', instanceCount: alwaysReadyHttp }],
  map(taskQueueEndings, ending => {
    name: 'function:store_task${replace(ending, '-', '_')}'
    instanceCount: alwaysReadyWorkers
  })
)

module app 'modules/app.bicep' = {
  name: 'app'
  dependsOn: [vault]
  params: {
    name: name
    location: location
    planSku: planSku
    identityId: identity.id
    identityClientId: clientId
    packagesUrl: '${hostStorage.outputs.endpoints.blob}packages'
    settings: union(coreSettings, secondarySettings, emailSettings, smsSettings)
    maximumInstances: maximumInstances
    alwaysReady: filter(alwaysReady, group => group.instanceCount > 0)
    httpConcurrency: httpConcurrency
    authClientId: authClientId
    apiClientIds: apiClientIds
  }
}

var dedicatedInstances = min(maximumInstances, 30)

module autoscale 'modules/autoscale.bicep' = if (!isFlex) {
  name: 'autoscale'
  params: {
    name: name
    location: location
    planId: app.outputs.planId
    accounts: accounts
    messagesPerInstance: messagesPerInstance
    minimumInstances: min(max(alwaysReadyHttp, 1), dedicatedInstances)
    maximumInstances: dedicatedInstances
  }
}

// An HTTP instance opens at most 2 connections, a queue function's instance 1, a Dedicated one 3.
var alwaysOn = filter(otherQueues, queue => queue.value.isAlwaysOn)
var queueFunctions = length(accounts) * (queueCount + length(alwaysOn) + length(channels))
var workerInstances = queueFunctions * maximumInstances + queueCount * alwaysReadyWorkers

@description('The most connections that all instances open together. Keep it under the database\'s worker limit.')
output databaseConnections int = isFlex
  ? 2 * (maximumInstances + alwaysReadyHttp) + workerInstances
  : 3 * dedicatedInstances

output appName string = name
output url string = app.outputs.url
output identityClientId string = clientId
output identityPrincipalId string = identity.properties.principalId
output sqlServerName string = name
output databaseUrl string = database.outputs.url
