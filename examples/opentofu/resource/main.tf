# Manages any steadycert resource except a token as a restapi_object.

terraform {
  required_providers {
    restapi = { source = "mastercard/restapi", version = "~> 3.0" }
  }
}

variable "collection" {
  description = "The path under /v1, such as x509/certificates."
  type        = string
}

variable "name" { type = string }

variable "body" {
  description = "The body of the PUT request: spec, and optionally labels and secrets."
  type        = any
}

variable "destroy_query" {
  description = "The query string of the DELETE request, such as revoke=true."
  type        = string
  default     = ""
}

locals {
  path = "/v1/${var.collection}/{id}"
}

resource "restapi_object" "this" {
  path          = "/v1/${var.collection}"
  object_id     = var.name
  create_method = "PUT"
  create_path   = local.path
  destroy_path  = "${local.path}?${var.destroy_query}"

  # Refresh with a dry run. With GET, the provider would fail on the 404 for a deleted object, and would never detect
  # that a renewal is due.
  read_method = "PUT"
  read_path   = "${local.path}?dry_run=true"
  read_data   = jsonencode(var.body)

  # The server ignores `action` in a request. If the dry run returns any other action, the provider detects drift and
  # corrects it with a PUT.
  data              = jsonencode(merge(var.body, { action = "unchanged" }))
  ignore_changes_to = ["name", "status", "changed", "reasons", "diff", "secrets"]
}

output "name" {
  value = restapi_object.this.object_id
}

output "status" {
  value = try(jsondecode(restapi_object.this.api_response).status, null)
}
