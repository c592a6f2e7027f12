data "terraform_remote_state" "traffic" {
  backend = "local" # in CI, the backend and the settings of the traffic folder
  config  = { path = "../traffic/terraform.tfstate" }
}

provider "servicenow" {
  history = try(data.terraform_remote_state.traffic.outputs.history, null)
}
