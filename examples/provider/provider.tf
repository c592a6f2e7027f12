terraform {
  required_providers {
    servicenow = {
      source = "nowlimits/servicenow"
    }
  }
}

# The OAuth client credentials are read from SERVICENOW_CLIENT_ID and SERVICENOW_CLIENT_SECRET.
provider "servicenow" {
  instance_url = "https://acme.service-now.com"
}
