provider "servicenow" {
  history = file("history.txt")
}
