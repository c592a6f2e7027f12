terraform {
  required_version = ">= 1.8"

  required_providers {
    servicenow = {
      source = "nowlimits/servicenow"
    }
  }
}
