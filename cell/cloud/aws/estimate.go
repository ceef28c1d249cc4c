package aws

import (
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/clusterapiprovidernested/cluster-api-provider-nested/internal/cellcost"
)

// The rates for a type with no known price. They are high, so that such a type is seldom chosen over one with a price.
const (
	perCPU         = cellcost.Dollar * 40 / 1000
	perGiB         = cellcost.Dollar * 7 / 1000
	perLocalTB     = cellcost.Dollar * 150 / 1000
	perAccelerator = cellcost.Dollar * 750 / 1000
	perGPUGiB      = cellcost.Dollar * 50 / 1000
)

// estimate derives an on-demand price from a type's size.
func estimate(info types.InstanceTypeInfo) cellcost.Price {
	price := perCPU*cellcost.Price(aws.ToInt32(info.VCpuInfo.DefaultVCpus)) + perGiB*cellcost.Price(aws.ToInt64(info.MemoryInfo.SizeInMiB))/1024
	if disks := info.InstanceStorageInfo; disks != nil {
		price += perLocalTB * cellcost.Price(aws.ToInt64(disks.TotalSizeInGB)) / 1000
	}
	if gpus := info.GpuInfo; gpus != nil {
		price += perGPUGiB * cellcost.Price(aws.ToInt32(gpus.TotalGpuMemoryInMiB)) / 1024
		for _, gpu := range gpus.Gpus {
			price += perAccelerator * cellcost.Price(aws.ToInt32(gpu.Count))
		}
	}
	if info.FpgaInfo != nil || info.InferenceAcceleratorInfo != nil || info.NeuronInfo != nil || info.MediaAcceleratorInfo != nil {
		price = 2*price + perAccelerator
	}
	return price
}
