"""Why a case is slower: profiles of head and base, and the sentences that they support."""
