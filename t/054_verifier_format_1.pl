# The verifier's tests again, on indexes of format 1.
use strict;
use warnings;

use FindBin qw($RealBin);

# The server's test modules must be loaded before this script starts to run.
use Killidx::Damage ();

local $ENV{KILLIDX_FORMAT} = 1;
defined do "$RealBin/014_verifier.pl" or die "$@$!";
