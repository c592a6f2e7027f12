terraform {
  required_version = ">= 1.5"

  required_providers {
    servicenow = {
      source = "nowlimits/servicenow"
    }
  }
}
