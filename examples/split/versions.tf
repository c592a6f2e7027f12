terraform {
  required_version = ">= 1.7"

  required_providers {
    servicenow = {
      source = "nowlimits/servicenow"
    }
  }
}
