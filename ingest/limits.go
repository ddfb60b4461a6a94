package ingest

// The limits are stated in docs/input.md.
const (
	// maxRecord bounds one line, row or element of a document.
	maxRecord = 32 << 20
	// maxNesting bounds JSON's depth, and maxWrappers the depth at which an event is looked for.
	maxNesting  = 1000
	maxWrappers = 24
	// maxLayers bounds compression inside compression.
	maxLayers = 3
	// maxZstdWindow is also the limit of the zstd command.
	maxZstdWindow = 128 << 20
	// maxExpansion bounds what one message, or the payloads inside one record, may unpack to.
	maxExpansion = 256 << 20
	// A file is given up when maxExpansion bytes without an audit event came from a bombRatio-th
	// of that. The ratio alone would not do: the log of a fight compresses a thousandfold.
	bombRatio = 200

	maxProblems = 20
	maxClusters = 10_000
)

// Reasons that several readers give.
const (
	reasonNotAudit = "not an audit event"
	reasonBroken   = "cut short or not valid JSON"
	reasonTooLarge = "larger than the limit of 32 MiB for one record"
	reasonTooDeep  = "nested deeper than the limit of 1000 levels, or of 24 around an event"
	reasonExpands  = "unpacks to more than the limit of 256 MiB"
	reasonArchive  = "an archive or a workbook: unpack it, or save it as CSV"
	reasonNoEvents = "no audit event in this file (a query export needs the column @message or log_s, or those of AKSAudit)"
)
