metadata description = 'A key vault for the secrets of mail, SMS, the webhook and Teams, which the app\'s settings refer to.'

@description('The vault\'s name.')
param name string

@description('Its region.')
param location string

@description('The identity that reads the secrets.')
param principalId string

@description('The SMTP URL. Empty leaves the secret as it is.')
@secure()
param smtpUrl string

@description('Twilio\'s auth token. Empty leaves the secret as it is.')
@secure()
param twilioAuthToken string

@description('The webhook\'s URL. Empty leaves the secret as it is.')
@secure()
param webhookUrl string

@description('The webhook\'s signing secret. Empty leaves the secret as it is.')
@secure()
param webhookSecret string

@description('The Teams URL. Empty leaves the secret as it is.')
@secure()
param teamsUrl string

var keyVaultSecretsUser = '4633458b-17de-408a-b874-0445c86b69e6'

resource vault 'Microsoft.KeyVault/vaults@2023-07-01' = {
  name: name
  location: location
  properties: {
    tenantId: tenant().tenantId
    sku: { family: 'A', name: 'standard' }
    enableRbacAuthorization: true
    enableSoftDelete: true
    softDeleteRetentionInDays: 7
  }

  resource smtp 'secrets' = if (!empty(smtpUrl)) {
    name: 'smtp-url'
    properties: { value: smtpUrl, contentType: 'text/plain' }
  }

  resource twilio 'secrets' = if (!empty(twilioAuthToken)) {
    name: 'twilio-auth-token'
    properties: { value: twilioAuthToken, contentType: 'text/plain' }
  }

  resource webhook 'secrets' = if (!empty(webhookUrl)) {
    name: 'webhook-url'
    properties: { value: webhookUrl, contentType: 'text/plain' }
  }

  resource webhookSigning 'secrets' = if (!empty(webhookSecret)) {
    name: 'webhook-secret'
    properties: { value: webhookSecret, contentType: 'text/plain' }
  }

  resource teams 'secrets' = if (!empty(teamsUrl)) {
    name: 'teams-url'
    properties: { value: teamsUrl, contentType: 'text/plain' }
  }
}

resource assignment 'Microsoft.Authorization/roleAssignments@2022-04-01' = {
  name: guid(vault.id, principalId, keyVaultSecretsUser)
  scope: vault
  properties: {
    roleDefinitionId: subscriptionResourceId('Microsoft.Authorization/roleDefinitions', keyVaultSecretsUser)
    principalId: principalId
    principalType: 'ServicePrincipal'
  }
}
