# Manages an issuer, a policy, a certificate that uses both, and an imported certificate.
#
#   export TF_VAR_url=$STEADYCERT_URL TF_VAR_token=$STEADYCERT_TOKEN
#   export TF_VAR_uploaded_certificate=$(cat uploaded.crt) TF_VAR_uploaded_key=$(cat uploaded.key)
#   tofu init && tofu apply

terraform {
  required_providers {
    restapi = { source = "mastercard/restapi", version = "~> 3.0" }
  }
}

variable "url" { type = string }

variable "token" {
  type      = string
  sensitive = true
}

variable "ca_file" {
  description = "A file of root certificates to trust for HTTPS instead of the system roots."
  type        = string
  default     = null
}

variable "sans" {
  type    = list(string)
  default = ["web.internal"]
}

variable "uploaded_certificate" { type = string }

variable "uploaded_key" {
  type      = string
  sensitive = true
}

provider "restapi" {
  uri                  = var.url
  root_ca_file         = var.ca_file
  headers              = { Authorization = "Bearer ${var.token}" }
  write_returns_object = true
}

module "issuer" {
  source     = "./resource"
  collection = "x509/issuers"
  name       = "shop"
  body       = { spec = { parent = "root", subject = { CN = "Shop CA" } } }

  # Destroying the certificates below revokes them, so forcing the issuer's deletion leaves no valid certificate.
  destroy_query = "force=true"
}

module "policy" {
  source     = "./resource"
  collection = "policies"
  name       = "shop"
  body = {
    spec = { x509 = { issuers = [module.issuer.name], sans = ["*.internal"], max_lifetime = "90d" } }
  }
}

module "web" {
  source        = "./resource"
  collection    = "x509/certificates"
  name          = "web"
  body          = { spec = { issuer = module.issuer.name, policy = module.policy.name, sans = var.sans } }
  destroy_query = "revoke=true"
}

module "uploaded" {
  source     = "./resource"
  collection = "x509/certificates"
  name       = "uploaded"
  body = {
    spec    = { import = true, certificate = var.uploaded_certificate }
    secrets = { private_key = var.uploaded_key }
  }
}

output "web_fullchain" {
  value = "${module.web.status.certificate}${module.web.status.chain}"
}
