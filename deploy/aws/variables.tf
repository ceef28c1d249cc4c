variable "owner" {
  description = "The UID of the super cluster's kube-system namespace."
  type        = string
  validation {
    condition     = can(regex("^[0-9a-f-]{36}$", var.owner))
    error_message = "Use the output of: kubectl get namespace kube-system -o jsonpath='{.metadata.uid}'"
  }
}

variable "subnet_ids" {
  description = "The subnets that cells go in, all in one VPC."
  type        = list(string)
  validation {
    condition     = length(var.subnet_ids) > 0
    error_message = "Name at least one subnet."
  }
}

variable "cluster_security_group_ids" {
  description = "The groups of the super cluster's nodes and pods. Never give one of them to a cell."
  type        = list(string)
  validation {
    condition     = length(var.cluster_security_group_ids) > 0
    error_message = "Name at least one security group."
  }
}

variable "cluster_pod_cidrs" {
  description = "The pods' IPv4 ranges, if pods are reached by routes and have no address of a network interface."
  type        = list(string)
  default     = []
}

variable "name" {
  description = "The start of every name."
  type        = string
  default     = "nested"
}

variable "node_role" {
  description = "The name of the cell node's IAM role, to attach the policy to."
  type        = string
  default     = null
}

variable "ecr_repositories" {
  description = "The names of the account's repositories that any pod in a cell may pull from. They may contain *."
  type        = list(string)
  default     = ["*"]
  validation {
    condition     = length(var.ecr_repositories) > 0
    error_message = "Name at least one repository. For none, leave instanceProfile out of the CellClass."
  }
}

variable "extra_security_group_ids" {
  description = "Further groups that a CellClass may name."
  type        = list(string)
  default     = []
}

variable "kms_key_arns" {
  description = "The customer-managed keys that encrypt the cells' disks or images."
  type        = list(string)
  default     = []
}
