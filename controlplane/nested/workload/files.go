package workload

// The files in a component's Secret. A certificate of the component's own is NAME.crt and NAME.key.
const (
	// Own is the component's certificate: what it serves with and, for all but the API server, calls others with.
	Own = "tls"
	// EtcdClient, ProxyClient and KubeletClient are what the API server calls etcd, aggregated servers and kubelets with.
	EtcdClient    = "etcd-client"
	ProxyClient   = "proxy-client"
	KubeletClient = "kubelet-client"
	// Signer is the tenant's CA, with which the controller manager signs requests for serving certificates. UserSigner is
	// the user CA, with which it signs those for client certificates.
	Signer     = "signer"
	UserSigner = "user-signer"

	// CAFile, EtcdCAFile, ProxyCAFile and KubeletCAFile hold the authorities to trust.
	CAFile        = "ca.crt"
	EtcdCAFile    = "etcd-ca.crt"
	ProxyCAFile   = "proxy-ca.crt"
	KubeletCAFile = "kubelet-ca.crt"
	// ClientCAFile holds the tenant's CA and the user CA.
	ClientCAFile = "client-ca.crt"

	// TokenKeyFile signs ServiceAccount tokens, and TokenPublicKeysFile verifies them.
	TokenKeyFile        = "sa.key"
	TokenPublicKeysFile = "sa.pub"
	// AudiencesFile tells the waker which audiences the API server accepts, one on each line.
	AudiencesFile = "audiences"
	// DestinationsFile tells the waker at which addresses it may look for the OIDC issuer.
	DestinationsFile = "destinations.json"

	// KubeconfigFile leads to the API server's internal Service.
	KubeconfigFile = "kubeconfig"

	// EncryptionFile, AuthenticationFile and AuditPolicyFile are the API server's files of those kinds.
	EncryptionFile     = "encryption.yaml"
	AuthenticationFile = "authentication.yaml"
	AuditPolicyFile    = "audit-policy.yaml"
	// ActivityFile is the kubeconfig by which the API server tells the waker of requests.
	ActivityFile = "activity.kubeconfig"

	// AuthorizationFile lists the API server's authorizers, and AuthorizerFile is the kubeconfig of the syncer's.
	AuthorizationFile = "authorization.yaml"
	AuthorizerFile    = "authorizer.kubeconfig"
)

// CertificatesDir is where a component's Secret is mounted.
const CertificatesDir = "/etc/kubernetes/pki"

// ProxyClientName is the one common name from which the API server and aggregated servers accept identity headers.
const ProxyClientName = "front-proxy-client"

// CertFile returns the file name of a certificate.
func CertFile(name string) string { return name + ".crt" }

// KeyFile returns the file name of a certificate's key.
func KeyFile(name string) string { return name + ".key" }

// FormerCertFile returns the file name under which a pinned certificate is kept while pods may still use it.
func FormerCertFile(name string) string { return name + ".former.crt" }

func path(file string) string     { return CertificatesDir + "/" + file }
func certPath(name string) string { return path(CertFile(name)) }
func keyPath(name string) string  { return path(KeyFile(name)) }
