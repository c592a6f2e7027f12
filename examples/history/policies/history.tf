data "terraform_remote_state" "traffic" {
  backend = "local" # in CI, use the backend type and settings of the traffic directory
  config  = { path = "../traffic/terraform.tfstate" }
}

provider "servicenow" {
  history = data.terraform_remote_state.traffic.outputs.history
}
