# The random damage test again, on indexes of format 1, and by default shorter.
use strict;
use warnings;

use FindBin qw($RealBin);

# The server's test modules must be loaded before this script starts to run.
use Killidx::Damage ();

local $ENV{KILLIDX_FORMAT} = 1;
local $ENV{KILLIDX_MUTATIONS} = $ENV{KILLIDX_MUTATIONS} // 60;
defined do "$RealBin/102_damage.pl" or die "$@$!";
