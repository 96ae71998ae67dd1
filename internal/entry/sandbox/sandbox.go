// Package sandbox is a simulated cluster that kubectl can talk to: on loopback, over TLS, with a token.
// It writes nothing to disk.
package sandbox

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"log/slog"
	"net"
	"net/http"
	"time"

	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/berth/berth/internal/cluster/inventory"
	"github.com/berth/berth/internal/entry/sandbox/api"
	"github.com/berth/berth/internal/entry/sandbox/realtime"
)

// Name is that of the kubeconfig's cluster, user and context.
const Name = "berth-sandbox"

// Options are a sandbox's admission, scheduler, speed and narration.
type Options = realtime.Options

// Sandbox is a running sandbox.
type Sandbox struct {
	// Kubeconfig reaches it, and holds its token.
	Kubeconfig clientcmdapi.Config

	cluster *realtime.Cluster
	server  *http.Server
}

// Start serves a cluster that begins as the inventory says. It leaves the inventory unchanged.
func Start(inv *inventory.Inventory, options Options) (*Sandbox, error) {
	loopback := net.IPv4(127, 0, 0, 1)
	certificate, err := selfSigned(loopback)
	if err != nil {
		return nil, err
	}
	seed, err := newSeed(inv, time.Now())
	if err != nil {
		return nil, err
	}
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: loopback})
	if err != nil {
		return nil, err
	}
	token := rand.Text()
	s := &Sandbox{cluster: realtime.Start(&seed.Inventory, seed.inert, options)}
	s.server = &http.Server{
		Handler: api.New(s.cluster, token, seed.Others), TLSConfig: &tls.Config{Certificates: []tls.Certificate{certificate}},
		ReadHeaderTimeout: time.Minute, ErrorLog: slog.NewLogLogger(slog.Default().Handler(), slog.LevelDebug),
	}
	go func() { _ = s.server.ServeTLS(listener, "", "") }() // until Stop
	s.Kubeconfig = clientcmdapi.Config{
		Clusters: map[string]*clientcmdapi.Cluster{Name: {
			Server:                   "https://" + listener.Addr().String(),
			CertificateAuthorityData: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Certificate[0]}),
		}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{Name: {Token: token}},
		Contexts:       map[string]*clientcmdapi.Context{Name: {Cluster: Name, AuthInfo: Name}},
		CurrentContext: Name,
	}
	return s, nil
}

// Now is the cluster's time.
func (s *Sandbox) Now() time.Time { return s.cluster.Now() }

// Stop drops all connections and halts the cluster.
func (s *Sandbox) Stop() {
	_ = s.server.Close()
	s.cluster.Stop()
}

// selfSigned uses an elliptic curve, as making an RSA key would take longer than all the rest of starting.
func selfSigned(address net.IP) (tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return tls.Certificate{}, err
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: Name}, IPAddresses: []net.IP{address},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().AddDate(1, 0, 0),
		IsCA: true, BasicConstraintsValid: true,
		KeyUsage: x509.KeyUsageDigitalSignature | x509.KeyUsageCertSign, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	signed, err := x509.CreateCertificate(rand.Reader, template, template, &key.PublicKey, key)
	return tls.Certificate{Certificate: [][]byte{signed}, PrivateKey: key}, err
}
