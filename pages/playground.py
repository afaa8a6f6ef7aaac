"""Points in a plane, where a method's whole boundary can be seen."""

from sslcore.app.playground import playground

playground()
