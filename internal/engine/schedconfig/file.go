package schedconfig

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"

	goyaml "go.yaml.in/yaml/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	configv1 "k8s.io/kube-scheduler/config/v1"
	strictjson "sigs.k8s.io/json"
	"sigs.k8s.io/yaml"
)

const kind = "KubeSchedulerConfiguration"

// Load reads a file in YAML or JSON.
func Load(path string) (*Config, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	config, err := parse(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return config, nil
}

func parse(text []byte) (*Config, error) {
	document, err := soleDocument(text)
	if err != nil {
		return nil, err
	}
	var head metav1.TypeMeta
	if err := strictjson.UnmarshalCaseSensitivePreserveInts(document, &head); err != nil || head.Kind != kind {
		return nil, fmt.Errorf("kind is %q, and must be %s", head.Kind, kind)
	}
	if version := configv1.SchemeGroupVersion.String(); head.APIVersion != version {
		return nil, fmt.Errorf("apiVersion is %q, and must be %s", head.APIVersion, version)
	}
	var file configv1.KubeSchedulerConfiguration
	if err := decodeStrictly(document, &file); err != nil {
		return nil, err
	}
	return resolve(&file)
}

// soleDocument returns, as JSON, the one document that is not empty.
func soleDocument(text []byte) ([]byte, error) {
	decoder := goyaml.NewDecoder(bytes.NewReader(text))
	decoder.SetStrict(true)
	var documents []any
	for {
		var document any
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		if document != nil {
			documents = append(documents, document)
		}
	}
	if len(documents) != 1 {
		return nil, fmt.Errorf("holds %d documents, and must hold one %s", len(documents), kind)
	}
	plain, err := goyaml.Marshal(documents[0])
	if err != nil {
		return nil, err
	}
	return yaml.YAMLToJSON(plain)
}

func decodeStrictly(document []byte, into any) error {
	unknown, err := strictjson.UnmarshalStrict(document, into)
	return errors.Join(append(unknown, err)...)
}
