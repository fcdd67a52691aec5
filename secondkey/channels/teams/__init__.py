"""Microsoft Teams: a card with the link, posted to a Workflows trigger. Its URL is the secret."""

from core import strict_json
from secondkey.channels.chat.cards import card_of
from secondkey.channels.messages import Message
from secondkey.channels.teams import adaptive_cards
from secondkey.channels.transport import Gone, Permanent, Transport
from secondkey.channels.webhook import posting


class Teams(Transport):
    interval = 1.0

    def send(self, message: Message) -> None:
        """A trigger's answer names no message, so the card is never updated."""
        body = strict_json.dumps(adaptive_cards.message_of(card_of(message, adaptive_cards.measure)))
        try:
            posting.post(message.channel.secrets["url"], body, {"content-type": "application/json"})
        except Gone:  # only Standard Webhooks makes that a request to disable the channel
            raise Permanent("The workflow answered 410 Gone. Give the channel a new URL.") from None


transport = Teams()
