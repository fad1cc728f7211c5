metadata description = 'A subnet for the app\'s outbound traffic, by which the database\'s firewall knows the app.'

@description('The virtual network\'s name.')
param name string

@description('Its region, which must be the app\'s.')
param location string

@description('Whether the app is on Flex Consumption, and not on a Dedicated plan.')
param isFlex bool

var subnetName = 'app'

resource network 'Microsoft.Network/virtualNetworks@2023-09-01' = {
  name: name
  location: location
  properties: {
    addressSpace: { addressPrefixes: ['10.0.0.0/24'] }
    subnets: [
      {
        name: subnetName
        properties: {
          addressPrefix: '10.0.0.0/25' // A Dedicated plan's 30 instances take 60 addresses while it is resized.
          serviceEndpoints: [{ service: 'Microsoft.Sql' }]
          delegations: [
            {
              name: 'app'
              properties: { serviceName: isFlex ? 'Microsoft.App/environments' : 'Microsoft.Web/serverFarms' }
            }
          ]
        }
      }
    ]
  }
}

output subnetId string = resourceId('Microsoft.Network/virtualNetworks/subnets', network.name, subnetName)
