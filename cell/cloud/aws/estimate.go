package aws

import (
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/cloud"
)

// Rates for a type with no price. They are on the high side, so that it seldom undercuts one with a price.
const (
	perCPU         = cloud.Dollar * 40 / 1000
	perGiB         = cloud.Dollar * 7 / 1000
	perLocalTB     = cloud.Dollar * 150 / 1000
	perAccelerator = cloud.Dollar * 750 / 1000
	perGPUGiB      = cloud.Dollar * 50 / 1000
)

// estimate reckons an on-demand price from a type's size.
func estimate(info types.InstanceTypeInfo) cloud.Price {
	price := perCPU*cloud.Price(aws.ToInt32(info.VCpuInfo.DefaultVCpus)) + perGiB*cloud.Price(aws.ToInt64(info.MemoryInfo.SizeInMiB))/1024
	if disks := info.InstanceStorageInfo; disks != nil {
		price += perLocalTB * cloud.Price(aws.ToInt64(disks.TotalSizeInGB)) / 1000
	}
	if gpus := info.GpuInfo; gpus != nil {
		price += perGPUGiB * cloud.Price(aws.ToInt32(gpus.TotalGpuMemoryInMiB)) / 1024
		for _, gpu := range gpus.Gpus {
			price += perAccelerator * cloud.Price(aws.ToInt32(gpu.Count))
		}
	}
	if info.FpgaInfo != nil || info.InferenceAcceleratorInfo != nil || info.NeuronInfo != nil || info.MediaAcceleratorInfo != nil {
		price = 2*price + perAccelerator
	}
	return price
}
