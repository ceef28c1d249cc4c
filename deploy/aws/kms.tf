# EC2 uses a customer-managed key in the name of whoever launches the VM. The node never calls KMS itself.

locals {
  kms_statements = [for statement in [
    {
      Sid       = "EncryptDisks"
      Action    = ["kms:CreateGrant", "kms:Decrypt", "kms:DescribeKey", "kms:GenerateDataKeyWithoutPlaintext", "kms:ReEncrypt*"]
      Resource  = var.kms_key_arns
      Condition = { StringEquals = { "kms:ViaService" = "ec2.${local.region}.amazonaws.com" } }
    },
  ] : statement if length(var.kms_key_arns) > 0]
}
