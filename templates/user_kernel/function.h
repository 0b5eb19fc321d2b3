FUNCTION bool $NAME(
    $PARAMETERS)
{
    $BODY
    return true;
}
