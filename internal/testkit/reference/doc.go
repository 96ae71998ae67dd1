// Package reference starts real Kubernetes on loopback, for tests to hold Berth against. No container runs: a stand-in
// plays the kubelets.
//
// It is built only with the tag "reference". The programs are taken from $REFERENCE_PREFIX/bin or else from where
// .ci/run installs them. Tests that use it are named TestReference..., which is how .ci/run finds them.
package reference
