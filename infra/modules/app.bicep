metadata description = 'The function app, its plan and its sign-in.'

@description('The name of the app and of its plan.')
param name string

@description('Their region.')
param location string

@description('FC1 for Flex Consumption, or a Dedicated plan\'s SKU.')
param planSku string

@description('The resource id of the app\'s identity.')
param identityId string

@description('The identity\'s client id.')
param identityClientId string

@description('Flex: the container that holds the published code.')
param packagesUrl string

@description('The subnet for outbound traffic, or empty.')
param subnetId string

@description('App settings by name. They hold no secret.')
param settings object

@description('Flex: the most on-demand instances of each scale group.')
param maximumInstances int

@description('Flex: the scale groups that keep instances warm.')
param alwaysReady array

@description('Flex: requests that an HTTP instance takes at once.')
param httpConcurrency int

@description('The app registration\'s client id, or empty for no sign-in.')
param authClientId string

@description('Other applications whose tokens are accepted.')
param apiClientIds array

var python = '3.12'
var isFlex = planSku == 'FC1'
var hasSignIn = !empty(authClientId)

// Sign-in proves itself to Entra with the app's identity, so there is no client secret to expire.
var assertionSetting = 'OVERRIDE_USE_MI_FIC_ASSERTION_CLIENTID'

// Flex refuses these settings and this site configuration.
var dedicatedSettings = {
  FUNCTIONS_EXTENSION_VERSION: '~4'
  FUNCTIONS_WORKER_RUNTIME: 'python'
  SCM_DO_BUILD_DURING_DEPLOYMENT: 'false' // The package is built. A remote build turns this on for itself.
}
var dedicatedConfig = { linuxFxVersion: 'Python|${python}', alwaysOn: true, ftpsState: 'Disabled' }

var allSettings = union(
  settings,
  isFlex ? {} : dedicatedSettings,
  hasSignIn ? { '${assertionSetting}': identityClientId } : {}
)

resource plan 'Microsoft.Web/serverfarms@2023-12-01' = {
  name: name
  location: location
  kind: isFlex ? 'functionapp' : 'linux'
  sku: { name: planSku, tier: isFlex ? 'FlexConsumption' : 'PremiumV3' }
  properties: { reserved: true }
}

resource site 'Microsoft.Web/sites@2023-12-01' = {
  name: name
  location: location
  kind: 'functionapp,linux'
  identity: {
    type: 'UserAssigned'
    userAssignedIdentities: { '${identityId}': {} }
  }
  properties: {
    serverFarmId: plan.id
    httpsOnly: true
    keyVaultReferenceIdentity: identityId
    virtualNetworkSubnetId: empty(subnetId) ? null : subnetId
    siteConfig: {
      minTlsVersion: '1.2'
      http20Enabled: true
      appSettings: map(items(allSettings), setting => { name: setting.key, value: setting.value })
      ...(isFlex ? {} : dedicatedConfig)
    }
    functionAppConfig: isFlex
      ? {
          runtime: { name: 'python', version: python }
          deployment: {
            storage: {
              type: 'blobContainer'
              value: packagesUrl
              authentication: { type: 'UserAssignedIdentity', userAssignedIdentityResourceId: identityId }
            }
          }
          scaleAndConcurrency: {
            instanceMemoryMB: 2048 // Decoding a photo needs this much.
            maximumInstanceCount: maximumInstances
            alwaysReady: alwaysReady
            triggers: { http: { perInstanceConcurrency: httpConcurrency } }
          }
        }
      : null
  }
}

resource noFtpPassword 'Microsoft.Web/sites/basicPublishingCredentialsPolicies@2023-12-01' = {
  parent: site
  name: 'ftp'
  properties: { allow: false }
}

resource noScmPassword 'Microsoft.Web/sites/basicPublishingCredentialsPolicies@2023-12-01' = {
  parent: site
  name: 'scm'
  properties: { allow: false }
}

// Always deployed, so that going back to function keys turns sign-in off.
resource signIn 'Microsoft.Web/sites/config@2023-12-01' = {
  parent: site
  name: 'authsettingsV2'
  properties: hasSignIn
    ? {
        platform: { enabled: true }
        httpSettings: { requireHttps: true }
        globalValidation: {
          requireAuthentication: true
          unauthenticatedClientAction: 'RedirectToLoginPage'
          redirectToProvider: 'azureactivedirectory'
          excludedPaths: [
            '/api/health'
            '/api/docs'
            '/api/openapi.json'
            '/static/app.css' // What the /api/docs page loads.
            '/static/icon.svg'
            '/static/app.webmanifest' // A phone fetches these two without cookies, to install the app.
            '/static/icon.png'
            '/admin/host/status' // A publish polls it, with the master key that the host demands.
          ]
        }
        identityProviders: {
          azureActiveDirectory: {
            enabled: true
            registration: {
              clientId: authClientId
              clientSecretSettingName: assertionSetting
              openIdIssuer: '${environment().authentication.loginEndpoint}${tenant().tenantId}/v2.0'
            }
            validation: {
              allowedAudiences: [authClientId, 'api://${authClientId}']
              defaultAuthorizationPolicy: { allowedApplications: union([authClientId], apiClientIds) }
            }
          }
        }
        login: { tokenStore: { enabled: false } }
      }
    : { platform: { enabled: false } }
}

output planId string = plan.id
output url string = 'https://${site.properties.defaultHostName}'
