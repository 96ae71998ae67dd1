package cli

import (
	"bytes"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kballard/go-shellquote"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/berth/berth/internal/base/kube"
)

// emptyCluster serves empty lists, unless intercept has replied.
func emptyCluster(t *testing.T, intercept func(http.ResponseWriter, *http.Request) (replied bool)) *httptest.Server {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch kind := kube.KindNamed(path.Base(r.URL.Path)); {
		case intercept != nil && intercept(w, r):
		case r.URL.Path == "/version":
			fmt.Fprintf(w, `{"gitVersion": "v%s-eks-1"}`, kube.MatchedRelease)
		case kind != "":
			fmt.Fprintf(w, `{"apiVersion": %q, "kind": "%sList"}`, kind.GroupVersionKind().GroupVersion(), kind.Name())
		default:
			http.NotFound(w, r)
		}
	}))
	t.Cleanup(server.Close)
	return server
}

func onlyWithToken(token string) func(http.ResponseWriter, *http.Request) bool {
	return func(w http.ResponseWriter, r *http.Request) bool {
		refused := r.Header.Get("Authorization") != "Bearer "+token
		if refused {
			w.WriteHeader(http.StatusUnauthorized)
		}
		return refused
	}
}

func certificateOf(server *httptest.Server) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
}

// useCluster sets KUBECONFIG to a file for the server, and returns its path.
func useCluster(t *testing.T, server *httptest.Server, user clientcmdapi.AuthInfo) string {
	file := filepath.Join(t.TempDir(), "kubeconfig")
	must(t, clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:  map[string]*clientcmdapi.Cluster{"c": {Server: server.URL, CertificateAuthorityData: certificateOf(server)}},
		AuthInfos: map[string]*clientcmdapi.AuthInfo{"u": &user},
		Contexts:  map[string]*clientcmdapi.Context{"x": {Cluster: "c", AuthInfo: "u"}}, CurrentContext: "x",
	}, file))
	t.Setenv("KUBECONFIG", file)
	return file
}

var someUser = clientcmdapi.AuthInfo{Token: "secret-token"}

func TestOIDCTokenIsRefreshedAndSaved(t *testing.T) {
	tokenUntil := func(expiry time.Time) string {
		return "e30." + base64.RawURLEncoding.EncodeToString(fmt.Appendf(nil, `{"exp": %d}`, expiry.Unix())) + ".c2ln"
	}
	fresh := tokenUntil(time.Now().Add(time.Hour))
	issuer := emptyCluster(t, func(w http.ResponseWriter, r *http.Request) bool {
		fmt.Fprintf(w, `{"token_endpoint": "https://%s/token", "access_token": "a", "id_token": %q}`, r.Host, fresh)
		return true
	})
	file := useCluster(t, emptyCluster(t, onlyWithToken(fresh)), clientcmdapi.AuthInfo{AuthProvider: &clientcmdapi.AuthProviderConfig{
		Name: "oidc", Config: map[string]string{
			"idp-issuer-url": issuer.URL, "idp-certificate-authority-data": base64.StdEncoding.EncodeToString(certificateOf(issuer)),
			"client-id": "berth", "id-token": tokenUntil(time.Unix(1, 0)), "refresh-token": "r",
		},
	}})
	answer(t, "snapshot")
	if saved, err := os.ReadFile(file); err != nil || !bytes.Contains(saved, []byte(fresh)) {
		t.Errorf("the kubeconfig lacks the new token: %s, %v", saved, err)
	}
}

func TestLoginMayTakeLongerThanAReply(t *testing.T) {
	if _, err := exec.LookPath("sh"); err != nil {
		t.Skip("the plugin is a shell script")
	}
	const apiVersion = "client.authentication.k8s.io/v1"
	useCluster(t, emptyCluster(t, onlyWithToken("slow")), clientcmdapi.AuthInfo{Exec: &clientcmdapi.ExecConfig{
		APIVersion: apiVersion, InteractiveMode: clientcmdapi.NeverExecInteractiveMode, Command: "sh",
		Args: []string{"-c", `sleep 3; echo '{"apiVersion": "` + apiVersion + `", "kind": "ExecCredential", "status": {"token": "slow"}}'`},
	}})
	answer(t, "snapshot --request-timeout 2s")
}

func TestKubectlsGlobalFlagsAreTaken(t *testing.T) {
	const options = "as as-group as-uid as-user-extra cache-dir certificate-authority client-certificate client-key cluster context " +
		"disable-compression insecure-skip-tls-verify kubeconfig kuberc log-flush-frequency match-server-version namespace password profile " +
		"profile-output request-timeout server tls-server-name token user username v vmodule warnings-as-errors"
	for _, name := range []string{"why", "check", "snapshot", "plan", "plan drain"} {
		cmd, _, err := newRootCommand().Find(strings.Fields(name))
		must(t, err)
		for option := range strings.FieldsSeq(options) {
			if cmd.Flag(option) == nil {
				t.Errorf("%s lacks --%s", name, option)
			}
		}
	}
	for _, line := range []string{"-v", "--version"} {
		if got := answer(t, line); got != versionText() {
			t.Errorf("berth %s: %s", line, got)
		}
	}
}

func TestServerAndUserExtraReachTheCluster(t *testing.T) {
	useCluster(t, emptyCluster(t, onlyWithToken("another")), someUser)
	meant := emptyCluster(t, func(_ http.ResponseWriter, r *http.Request) bool {
		if scopes := r.Header.Values("Impersonate-Extra-Scopes"); !slices.Equal(scopes, []string{"a", "b=c,d"}) {
			t.Errorf("%s has the scopes %q", r.URL, scopes)
		}
		return false
	})
	answer(t, "snapshot -s "+meant.URL+" --as jane --as-user-extra scopes=a --as-user-extra scopes=b=c,d --match-server-version --warnings-as-errors")
}

func TestWhatTheServerSaysReachesTheExitStatus(t *testing.T) {
	useCluster(t, emptyCluster(t, func(w http.ResponseWriter, r *http.Request) bool {
		w.Header().Set("Warning", `299 - "this is going away"`)
		switch path.Base(r.URL.Path) {
		case "version":
			fmt.Fprint(w, `{"gitVersion": "v1.20.0"}`)
		case "deployments":
			w.WriteHeader(http.StatusInternalServerError)
		default:
			return false
		}
		return true
	}), someUser)
	for _, c := range []struct {
		line, says string
		status     int
	}{
		{"snapshot", "warning: The API server sent 1 warning: this is going away.", exitAnswered},
		{"snapshot --warnings-as-errors", "error: --warnings-as-errors", exitBadNews},
		{"snapshot --match-server-version", "the cluster runs Kubernetes v1.20.0", exitNoAnswer},
		{"snapshot --as jane --as-user-extra scopes", "takes key=value", exitNoAnswer},
		{"snapshot --profile disk", "unknown profile", exitNoAnswer},
		{"why -A", "failed to list deployments (500", exitAnswered},
		{"why deploy/api", "failed to list deployments (500", exitNoAnswer},
	} {
		if _, stderr, status := berth(t, c.line); status != c.status || strings.Count(stderr, c.says) != 1 {
			t.Errorf("berth %s: exit status %d, want %d and %q: %s", c.line, status, c.status, c.says, stderr)
		}
	}
}

// The log level and profiles belong to a process, so this test starts its own.
func TestVerbosityAndProfiles(t *testing.T) {
	useCluster(t, emptyCluster(t, nil), someUser)
	for line, logs := range map[string]bool{"why -A -v 8 --profile cpu": true, "-v=6 why -A --profile heap": true, "why -A --v=0 --profile mutex": false} {
		args, err := shellquote.Split(line)
		must(t, err)
		cmd := exec.CommandContext(t.Context(), "berth", args...)
		cmd.Dir = t.TempDir()
		output, err := cmd.CombinedOutput()
		if err != nil || bytes.Contains(output, []byte("/api/v1/nodes")) != logs || bytes.Contains(output, []byte(someUser.Token)) {
			t.Errorf("berth %s: %v: %s", line, err, output)
		}
		if info, err := os.Stat(filepath.Join(cmd.Dir, "profile.pprof")); err != nil || info.Size() == 0 {
			t.Errorf("berth %s wrote no profile: %v", line, err)
		}
	}
}
